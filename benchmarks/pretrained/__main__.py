"""Run as: python -m benchmarks.pretrained"""

import time
from collections.abc import Iterator
from pydoc_data.topics import topics
from typing import Any, TextIO

import click
import numpy as np
from matplotlib.cbook import get_sample_data

from benchmarks.data import Array
from benchmarks.layers.libraries.ukgen_ops import import_example
from benchmarks.layers.lock import LockFactory, lock_option
from benchmarks.layers.reference import compute_error
from benchmarks.pretrained import pytorch
from benchmarks.worker import Worker, start_worker
from ukgen.cli.terminal import print_table

TOLERANCE = 1e-4  # Relative to the largest output.
# "Execution model" in Python's language reference. A license would not do: GPT-2 has memorized it.
DEFAULT_TEXT = " ".join(topics["execmodel"].split())
PROMPT = "The history of computing began when"
GENERATED_TOKEN_COUNT = 64
MINILM_CONTEXT_LENGTH, GPT2_CONTEXT_LENGTH = 512, 1024

checkpoints, gpt2, minilm = map(import_example, ("checkpoints", "gpt2", "minilm"))


def _compute_encoder_errors(worker: Worker, text: str) -> Iterator[tuple[str, float]]:
    photograph = get_sample_data("grace_hopper.jpg", asfileobj=False)
    images = import_example("images").load_image(photograph)
    for class_name in ("ResNet18", "MobileNetV2"):
        module = import_example(class_name.lower())
        model = getattr(module, class_name)(checkpoints.load_weights(module.REPOSITORY))
        expected = worker.call(pytorch.compute_image_logits, module.REPOSITORY, images)
        yield module.REPOSITORY, compute_error(model(images), expected)
    repository = minilm.REPOSITORY
    tokens = checkpoints.load_tokenizer(repository).encode(text).ids[:MINILM_CONTEXT_LENGTH]
    expected = worker.call(pytorch.compute_transformer_output, "AutoModel", repository, tokens)
    model = minilm.MiniLM(checkpoints.load_weights(repository))
    yield repository, compute_error(model(tokens), expected)


def _compute_perplexity(logits: Array, tokens: list[int]) -> float:
    logits = logits[:-1].astype(np.float64)
    logits -= logits.max(1, keepdims=True)
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), tokens[1:]]
    return float(np.exp(losses.mean()))


def _generate_tokens(model: Any, prompt: list[int]) -> tuple[list[int], float]:
    """The greedy tokens, and the seconds that all but the first took."""
    generator = model.generate_tokens(prompt, GENERATED_TOKEN_COUNT)
    first, start = next(generator), time.perf_counter()
    return [first, *generator], time.perf_counter() - start


def _compare_gpt2(
    worker: Worker, text: str, thread_count: int, hold_lock: LockFactory
) -> tuple[float, bool]:
    """Prints a table. Returns the error of the float32 logits, and whether the tokens are equal."""
    repository = gpt2.REPOSITORY
    weights, tokenizer = (
        checkpoints.load_weights(repository),
        checkpoints.load_tokenizer(repository),
    )
    tokens, prompt = tokenizer.encode(text).ids[:GPT2_CONTEXT_LENGTH], tokenizer.encode(PROMPT).ids
    logits, generated = {}, {}
    logits["PyTorch"] = worker.call(
        pytorch.compute_transformer_output, "AutoModelForCausalLM", repository, tokens
    )
    with hold_lock():
        generated["PyTorch"] = worker.call(
            pytorch.generate_tokens, repository, prompt, GENERATED_TOKEN_COUNT
        )
    for name, bits in {"float32": None, "8-bit": 8, "4-bit": 4}.items():
        model = gpt2.GPT2(weights, bits, thread_count)
        logits[name] = model(tokens)
        list(model.generate_tokens(prompt, 2))  # Compiles the kernels for one row.
        with hold_lock():
            generated[name] = _generate_tokens(model, prompt)

    headings = ["GPT-2", "tokens/s", f"perplexity on {len(tokens)} tokens", f"{PROMPT}..."]
    rows = (
        [
            name,
            f"{(len(ids) - 1) / seconds:.1f}",
            f"{_compute_perplexity(logits[name], tokens):.3f}",
            repr(tokenizer.decode(ids[:12])),
        ]
        for name, (ids, seconds) in generated.items()
    )
    print_table(headings, rows, right=headings[1:3])
    error = compute_error(logits["float32"], logits["PyTorch"])
    return error, generated["float32"][0] == generated["PyTorch"][0]


@click.command()
@click.option("--text", "text_file", type=click.File(), help="The language models' input.")
@click.option("--threads", "thread_count", type=click.IntRange(1), default=1, help="For GPT-2.")
@lock_option
def main(text_file: TextIO | None, thread_count: int, hold_lock: LockFactory) -> None:
    """Downloads four models, and exits 1 unless each example matches PyTorch."""
    text = text_file.read() if text_file else DEFAULT_TEXT
    with start_worker(environment={"OMP_NUM_THREADS": str(thread_count)}) as worker:
        errors = dict(_compute_encoder_errors(worker, text))
        errors[gpt2.REPOSITORY], has_equal_tokens = _compare_gpt2(
            worker, text, thread_count, hold_lock
        )
    click.echo()
    headings = ["model", "error over the largest output"]
    print_table(
        headings, ([name, f"{error:.1e}"] for name, error in errors.items()), right=headings[1:]
    )
    if failed := [name for name, error in errors.items() if not error <= TOLERANCE]:
        raise click.ClickException(f"the error exceeds {TOLERANCE} for {', '.join(failed)}.")
    if not has_equal_tokens:
        raise click.ClickException("GPT-2's greedy tokens in float32 differ from PyTorch's.")
    click.echo(f"GPT-2's {GENERATED_TOKEN_COUNT} greedy tokens in float32 equal PyTorch's.")


main()
