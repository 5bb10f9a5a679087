"""Sentence embeddings with MiniLM, a BERT encoder. Run as: python minilm.py SENTENCE SENTENCE..."""

import argparse

import numpy as np
from buffers import Buffer
from checkpoints import get_parameters, load_tokenizer, load_weights

from ukgen import ops

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYER_COUNT, HEAD_COUNT, EPSILON = 6, 12, 1e-12


def split_heads(x, head_count):
    """A (heads, tokens, head size) view of (tokens, width)."""
    return x.reshape(len(x), head_count, -1).swapaxes(0, 1)


class EncoderLayer:
    def __init__(self, weights, name):
        def get(suffix):
            return get_parameters(weights, f"{name}.{suffix}")

        projections = [get(f"attention.self.{key}") for key in ("query", "key", "value")]
        self.projection = ops.Linear(*map(np.concatenate, zip(*projections, strict=True)))
        self.attention_output = ops.Linear(*get("attention.output.dense"))
        self.attention_norm = get("attention.output.LayerNorm")
        self.expand = ops.Linear(*get("intermediate.dense"), activation="gelu")
        self.output = ops.Linear(*get("output.dense"))
        self.output_norm = get("output.LayerNorm")

    def __call__(self, x, buffers, threads):
        """Updates x in place."""
        token_count, width = x.shape
        projected = buffers[0].get_view(token_count, 3 * width)
        self.projection(x, out=projected, threads=threads)
        heads = split_heads(projected, 3 * HEAD_COUNT)
        query, key, value = heads.reshape(3, HEAD_COUNT, token_count, -1)
        scores = buffers[1].get_view(HEAD_COUNT, token_count, token_count)
        ops.matmul(query, key.mT, out=scores, threads=threads)
        ops.softmax(scores, scale=query.shape[-1] ** -0.5, out=scores, threads=threads)
        context = buffers[2].get_view(token_count, width)
        ops.matmul(scores, value, out=split_heads(context, HEAD_COUNT), threads=threads)

        y = buffers[1].get_view(token_count, width)
        self.attention_output(context, residual=x, out=y, threads=threads)
        ops.layer_norm(y, *self.attention_norm, EPSILON, out=x, threads=threads)
        expanded = self.expand(x, out=buffers[0].get_view(token_count, 4 * width), threads=threads)
        self.output(expanded, residual=x, out=y, threads=threads)
        ops.layer_norm(y, *self.output_norm, EPSILON, out=x, threads=threads)


class MiniLM:
    def __init__(self, weights, threads=1):
        self.threads, self.buffers = threads, [Buffer() for _ in range(3)]
        self.words = weights["embeddings.word_embeddings.weight"]
        token_type = weights["embeddings.token_type_embeddings.weight"][0]
        self.positions = weights["embeddings.position_embeddings.weight"] + token_type
        self.norm = get_parameters(weights, "embeddings.LayerNorm")
        self.layers = [EncoderLayer(weights, f"encoder.layer.{i}") for i in range(LAYER_COUNT)]

    def __call__(self, tokens):
        """Maps one sentence's token ids to a hidden state for each token."""
        if not 0 < len(tokens) <= len(self.positions):
            raise ValueError(
                f"tokens has length {len(tokens)}; expected 1 to {len(self.positions)}."
            )
        x = ops.add(self.words[tokens], self.positions[: len(tokens)])
        x = ops.layer_norm(x, *self.norm, EPSILON)
        for layer in self.layers:
            layer(x, self.buffers, self.threads)
        return x

    def compute_embedding(self, tokens):
        """The mean hidden state, scaled to unit length."""
        mean = ops.mean(self(tokens), axis=0)
        return mean / np.linalg.norm(mean)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints each sentence's similarity to the first.")
    parser.add_argument("sentences", nargs="+")
    sentences = parser.parse_args().sentences
    model, tokenizer = MiniLM(load_weights(REPOSITORY)), load_tokenizer(REPOSITORY)
    embeddings = [model.compute_embedding(tokenizer.encode(each).ids) for each in sentences]
    for sentence, embedding in zip(sentences, embeddings, strict=True):
        print(f"{embedding @ embeddings[0]:6.3f}  {sentence}")
