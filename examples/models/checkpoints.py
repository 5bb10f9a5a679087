"""Loads checkpoints from the Hugging Face hub, and turns their tensors into layers."""

import numpy as np
lazy from huggingface_hub import hf_hub_download
lazy from safetensors.numpy import load_file
lazy from tokenizers import Tokenizer

from ukgen import ops


def load_weights(repository):
    return load_file(hf_hub_download(repository, "model.safetensors"))


def load_tokenizer(repository):
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile()


def get_parameters(weights, name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def create_convolution(weights, name, norm_name, **options):
    """A convolution that is padded by half its window, with the batch norm after it folded in."""
    gamma, beta = get_parameters(weights, norm_name)
    gain = gamma / np.sqrt(weights[f"{norm_name}.running_var"] + 1e-5)
    bias = beta - weights[f"{norm_name}.running_mean"] * gain
    # PyTorch stores (out, in, height, width).
    filters = weights[f"{name}.weight"].transpose(0, 2, 3, 1) * gain[:, None, None, None]
    return ops.Conv2d(filters, bias, padding=filters.shape[1] // 2, **options)
