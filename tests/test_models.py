"""The models in examples/models, narrow and with seeded weights, against float64 numpy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from benchmarks.layers import networks
from benchmarks.layers.reference import compute_error, compute_expected
from gpt2 import GPT2
from minilm import MiniLM
from mobilenetv2 import MobileNetV2
from resnet18 import ResNet18

from ukgen import ops

TOLERANCE = 1e-4  # Relative to the largest output.
WIDTH, VOCABULARY_SIZE, CONTEXT_LENGTH = 96, 101, 24


@pytest.mark.parametrize(
    ("model_class", "build_graph", "arguments"),
    [
        (ResNet18, networks.build_resnet18, ((2, 67, 90, 3), 20)),
        (MobileNetV2, networks.build_mobilenetv2, ((2, 67, 90, 3), 3)),
        (MiniLM, networks.build_minilm, (19, WIDTH, VOCABULARY_SIZE)),
        (MiniLM, networks.build_minilm, (1, WIDTH, VOCABULARY_SIZE)),
    ],
)
def test_model_matches_reference_at_any_thread_count(model_class, build_graph, arguments):
    graph = build_graph(np.random.default_rng(0), *arguments)
    x, model = graph.inputs[0]["value"], model_class(graph.model.weights)
    y = model(x)
    model(x[::-1] // 2)  # A later call must not overwrite y.
    assert y.shape == graph.output.shape
    assert compute_error(y, compute_expected(graph)) < TOLERANCE
    np.testing.assert_array_equal(model_class(graph.model.weights, threads=3)(x), y)


def test_threads_share_a_model_at_varying_sizes():
    random = np.random.default_rng(4)
    model = MobileNetV2(networks.build_mobilenetv2(random, (1, 32, 32, 3), 3).model.weights)
    images = [random.standard_normal((1, size, 70, 3), np.float32) for size in (33, 96, 50, 120)]
    with ThreadPoolExecutor(4) as executor:
        outputs = list(executor.map(model, images * 4))
    np.testing.assert_array_equal(outputs, [model(image) for image in images] * 4)


def test_minilm_embedding_is_the_normalized_mean():
    graph = networks.build_minilm(np.random.default_rng(1), 7, WIDTH, VOCABULARY_SIZE)
    model, mean = MiniLM(graph.model.weights), compute_expected(graph).mean(0)
    embedding = model.compute_embedding(graph.inputs[0]["value"].tolist())
    assert compute_error(embedding, mean / np.linalg.norm(mean)) < TOLERANCE
    with pytest.raises(ValueError, match="tokens has length 513; expected 1 to 512"):
        model([0] * 513)


@pytest.fixture(scope="module")
def gpt2_weights():
    weights = networks.SeededWeights(np.random.default_rng(2))
    weights.draw("wte.weight", (VOCABULARY_SIZE, WIDTH), 0.2)
    weights.draw("wpe.weight", (CONTEXT_LENGTH, WIDTH), 0.5)
    shapes = {"ln_f": (WIDTH,)}
    for layer in ("h.0", "h.1"):
        shapes |= {
            f"{layer}.ln_1": (WIDTH,),
            f"{layer}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"{layer}.attn.c_proj": (WIDTH, WIDTH),
            f"{layer}.ln_2": (WIDTH,),
            f"{layer}.mlp.c_fc": (WIDTH, 4 * WIDTH),
            f"{layer}.mlp.c_proj": (4 * WIDTH, WIDTH),
        }
    for name, shape in shapes.items():
        weights.draw(f"{name}.weight", shape, 0.2, center=len(shape) == 1)
        weights.draw(f"{name}.bias", shape[-1:], 0.2)
    return weights.arrays


def compute_gpt2_logits(weights, tokens, bits=None):
    """Without a cache. With `bits`, weights are quantized, but activations are not."""

    def multiply(x, matrix, bits):
        if bits:
            quantized = ops.quantize_weights(matrix, bits=bits)
            matrix = quantized.values * quantized.scales.astype(np.float64).repeat(32, 1)
        return x @ matrix.T

    def apply_linear(x, name):
        return multiply(x, weights[f"{name}.weight"].T, bits) + weights[f"{name}.bias"]

    def normalize(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens].astype(np.float64) + weights["wpe.weight"][: len(tokens)]
    for layer in ("h.0", "h.1"):
        projected = apply_linear(normalize(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        query, key, value = np.moveaxis(projected.reshape(len(x), 3, 12, -1), 1, 0)
        scores = np.tril(np.exp(np.einsum("qhd,khd->hqk", query, key) / np.sqrt(WIDTH / 12)))
        context = np.einsum("hqk,khd->qhd", scores / scores.sum(2, keepdims=True), value)
        x += apply_linear(context.reshape(x.shape), f"{layer}.attn.c_proj")
        y = apply_linear(normalize(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
        x += apply_linear(y, f"{layer}.mlp.c_proj")
    return multiply(normalize(x, "ln_f"), weights["wte.weight"], 8 if bits else None)


# Rounding activations to 8 bits adds about 0.5% at each of nine layers.
@pytest.mark.parametrize(("bits", "tolerance"), [(None, TOLERANCE), (8, 0.03), (4, 0.03)])
def test_gpt2_with_cache_matches_reference_without(gpt2_weights, bits, tolerance):
    tokens = np.random.default_rng(3).integers(0, VOCABULARY_SIZE, CONTEXT_LENGTH)
    model = GPT2(gpt2_weights, bits)
    steps = (0, 9), (9, 10), (10, 11), (11, 23), (23, 24)
    logits = np.concatenate([model(tokens[start:end], start) for start, end in steps])
    assert compute_error(logits, compute_gpt2_logits(gpt2_weights, tokens, bits)) < tolerance


def test_gpt2_generates_greedy_tokens(gpt2_weights):
    model = GPT2(gpt2_weights)
    for prompt in ([5, 17, 99, 3], [42]):  # The second reuses the cache of the first.
        expected = list(prompt)
        for _ in range(12):
            expected.append(compute_gpt2_logits(gpt2_weights, expected)[-1].argmax())
        assert len(set(expected)) > 6
        assert [*prompt, *model.generate_tokens(prompt, 12)] == expected


@pytest.mark.parametrize(("token_count", "start"), [(0, 0), (25, 0), (1, 24)])
def test_gpt2_rejects_tokens_outside_context(gpt2_weights, token_count, start):
    with pytest.raises(ValueError, match=f"tokens has length {token_count} at start {start}"):
        GPT2(gpt2_weights)([0] * token_count, start)
