"""The publishers' implementations, from timm and transformers. These run in the peers' worker.

Each function imports its libraries, because the parent process imports this module without them.
"""

import functools
import time
from typing import Any

import numpy as np

from benchmarks.data import Array


def compute_image_logits(repository: str, images: Array) -> Array:
    import timm
    import torch

    model = timm.create_model(f"hf_hub:{repository}", pretrained=True).eval()
    return np.asarray(model(torch.from_numpy(images).permute(0, 3, 1, 2)).detach())


@functools.cache
def _load_transformer(class_name: str, repository: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, class_name).from_pretrained(repository).requires_grad_(False)


def compute_transformer_output(class_name: str, repository: str, tokens: list[int]) -> Array:
    import torch

    return np.asarray(_load_transformer(class_name, repository)(torch.tensor([tokens]))[0][0])


def generate_tokens(repository: str, prompt: list[int], count: int) -> tuple[list[int], float]:
    """The greedy tokens, and the seconds that all but the first took."""
    import torch

    model = _load_transformer("AutoModelForCausalLM", repository)
    tokens, times, inputs, cache = [], [], torch.tensor([prompt]), None
    for _ in range(count):
        output = model(inputs, cache=cache, use_cache=True)
        inputs, cache = output.logits[:, -1:].argmax(-1), output.cache
        tokens.append(int(inputs))
        times.append(time.perf_counter())
    return tokens, times[-1] - times[0]
