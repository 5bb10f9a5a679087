"""Arrays in the layouts that users pass, for property tests."""

import numpy as np
from hypothesis import strategies as st
from ml_dtypes import bfloat16

FLOAT_DTYPES = [np.float32, np.float16, bfloat16]
LAYOUTS = ["dense", "dense", "gaps", "steps", "permuted", "reversed", "unaligned"]


def copy_to_layout(values, layout, random):
    """An array with these values, and other strides."""
    shape = np.array(values.shape, int)
    if layout == "gaps":
        array = np.zeros(shape + 3, values.dtype)[(*(slice(1, n + 1) for n in shape), ...)]
    elif layout in ("steps", "reversed"):
        step = 2 if layout == "steps" else -2
        array = np.zeros(2 * shape, values.dtype)[(*[slice(None, None, step)] * len(shape), ...)]
    elif layout == "permuted":
        order = random.permutation(len(shape))
        array = np.zeros(shape[order], values.dtype).transpose(np.argsort(order))
    else:
        memory = bytearray(values.nbytes + 1)
        array = np.ndarray(values.shape, values.dtype, memory, offset=layout == "unaligned")
    array[...] = values
    return array


@st.composite
def shapes(draw, min_rank=0, max_rank=4):
    """One axis may be long, so that there are several blocks."""
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 5, 17]), min_size=min_rank, max_size=max_rank))
    if shape:
        index = draw(st.integers(0, len(shape) - 1))
        limit = 100_000 * shape[index] // int(np.prod(shape))
        shape[index] = min(limit, draw(st.sampled_from([shape[index], 70, 131, 1100, 20001])))
    return tuple(shape)


@st.composite
def broadcast_sources(draw, shape):
    """A shape that broadcasts to this one."""
    sizes = [size if draw(st.booleans()) or draw(st.booleans()) else 1 for size in shape]
    return tuple(sizes[draw(st.integers(0, len(shape))) * draw(st.booleans()) :])


@st.composite
def arrays(draw, shape, dtype=np.float32):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    values = np.asarray(random.normal(0, 3, shape)).astype(dtype)
    return copy_to_layout(values, draw(st.sampled_from(LAYOUTS)), random)


def outputs(shape, dtype=np.float32):
    return st.none() | arrays(shape, dtype)
