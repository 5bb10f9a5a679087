"""Greedy text generation with GPT-2. Run as: python gpt2.py PROMPT [--bits 4]"""

import argparse

import numpy as np
from checkpoints import get_parameters, load_tokenizer, load_weights

from ukgen import ops

REPOSITORY = "openai-community/gpt2"
HEAD_COUNT = 12


def create_linear(matrix, bias, bits, **options):
    return ops.Linear(ops.quantize_weights(matrix, bits=bits) if bits else matrix, bias, **options)


def split_heads(x, head_count):
    """A (heads, tokens, head size) view of (tokens, width)."""
    return x.reshape(len(x), head_count, -1).swapaxes(0, 1)


class DecoderLayer:
    def __init__(self, weights, name, bits):
        def create(suffix, **options):
            matrix, bias = get_parameters(weights, f"{name}.{suffix}")
            return create_linear(matrix.T, bias, bits, **options)  # GPT-2 stores (in, out).

        self.attention_norm = get_parameters(weights, f"{name}.ln_1")
        self.projection, self.attention_output = create("attn.c_attn"), create("attn.c_proj")
        self.mlp_norm = get_parameters(weights, f"{name}.ln_2")
        self.expand, self.output = create("mlp.c_fc", activation="gelu_tanh"), create("mlp.c_proj")

    def __call__(self, x, keys, values, mask, threads):
        """`keys` and `values` are (heads, tokens, head size). The tokens of x fill their ends."""
        projected = self.projection(ops.layer_norm(x, *self.attention_norm), threads=threads)
        heads = split_heads(projected, 3 * HEAD_COUNT).reshape(3, HEAD_COUNT, len(x), -1)
        keys[:, -len(x) :], values[:, -len(x) :] = heads[1:]
        scores = ops.matmul(heads[0], keys.mT, threads=threads)
        if len(x) > 1:
            ops.add(scores, mask, out=scores, threads=threads)
        ops.softmax(scores, scale=heads.shape[-1] ** -0.5, out=scores, threads=threads)
        context = np.empty_like(x)
        ops.matmul(scores, values, out=split_heads(context, HEAD_COUNT), threads=threads)

        x = self.attention_output(context, residual=x, threads=threads)
        y = self.expand(ops.layer_norm(x, *self.mlp_norm), threads=threads)
        return self.output(y, residual=x, threads=threads)


class GPT2:
    """Holds one sequence's key-value cache. `bits` is 8, 4, or None for float32 weights."""

    def __init__(self, weights, bits=None, threads=1):
        self.threads = threads
        self.words, self.positions = weights["wte.weight"], weights["wpe.weight"]
        layer_count = sum(name.endswith(".ln_1.weight") for name in weights)
        self.layers = [DecoderLayer(weights, f"h.{index}", bits) for index in range(layer_count)]
        self.norm = get_parameters(weights, "ln_f")
        # Four bits are too coarse for the embeddings: they multiply the perplexity several times.
        self.head = create_linear(self.words, None, 8 if bits else None)
        capacity, width = self.positions.shape
        head_size = width // HEAD_COUNT
        self.values = np.zeros((layer_count, HEAD_COUNT, capacity, head_size), np.float32)
        # Transposed keys give matmul contiguous rows. The padding avoids a stride of 4,096 bytes.
        self.keys = np.zeros((layer_count, HEAD_COUNT, head_size, capacity + 16), np.float32).mT

    def __call__(self, tokens, start=0, last_only=False):
        """The logits after each of `tokens`, which follow the first `start` tokens in the cache."""
        end = start + len(tokens)
        if not start < end <= len(self.positions):
            raise ValueError(
                f"tokens has length {len(tokens)} at start {start}; "
                f"expected 1 to {len(self.positions) - start}."
            )
        x = ops.add(self.words[tokens], self.positions[start:end])
        mask = np.triu(np.full((len(tokens), end), -np.inf, np.float32), start + 1)
        for layer, keys, values in zip(self.layers, self.keys, self.values, strict=True):
            x = layer(x, keys[:, :end], values[:, :end], mask, self.threads)
        x = ops.layer_norm(x[-1:] if last_only else x, *self.norm)
        return self.head(x, threads=self.threads)

    def generate_tokens(self, prompt, count):
        """Yields the `count` greedy tokens that follow the token ids in `prompt`."""
        tokens, start = prompt, 0
        for _ in range(count):
            logits = self(tokens, start, last_only=True)
            tokens, start = logits.argmax(-1), start + len(tokens)
            yield int(tokens[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Continues a prompt.")
    parser.add_argument("prompt")
    parser.add_argument("--bits", type=int, choices=(4, 8), help="quantize the weights")
    parser.add_argument("--tokens", type=int, default=40, help="number of tokens to generate")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    model = GPT2(load_weights(REPOSITORY), arguments.bits, arguments.threads)
    tokenizer = load_tokenizer(REPOSITORY)
    prompt = tokenizer.encode(arguments.prompt).ids
    print(tokenizer.decode([*prompt, *model.generate_tokens(prompt, arguments.tokens)]))
