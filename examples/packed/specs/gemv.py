import numpy as np

from ukgen.reference import within


def pack_blocks(blocks, panel):
    nibbles = blocks["nibbles"]
    pairs = np.ascontiguousarray(nibbles[..., 0::2] | nibbles[..., 1::2] << 4)
    scales = blocks["scale"].astype(np.float32)[..., None]
    words = np.concatenate([pairs.view(np.uint32), scales.view(np.uint32)], axis=2)
    padded = np.pad(words, ((0, -len(words) % panel), (0, 0), (0, 0)))
    return padded.reshape(-1, panel, *words.shape[1:]).transpose(0, 2, 3, 1).ravel()


def prepare(case, random):
    if case.algorithm != "pack":
        case.weights = pack_blocks(case.blocks, case.panel)


def reference(case):
    if case.algorithm == "pack":
        return pack_blocks(case.blocks, case.panel)
    nibbles = case.blocks["nibbles"].astype(np.float64)
    values = np.concatenate([nibbles[..., 0::2], nibbles[..., 1::2]], axis=2) - 8
    scales = case.blocks["scale"].astype(np.float64)[..., None]
    terms = (values * scales * case.input).reshape(case.columns, -1)
    # The second term allows for ISAs that flush subnormal inputs to zero.
    tolerance = (terms.shape[1] + 2) * (2.0**-24 * abs(terms).sum(1) + 2.0**-106)
    return within(terms.sum(1), tolerance)
