"""The project of the tutorial on packed weights."""

import re
import shlex

import gguf
import numpy as np
import pytest

from helpers import ROOT, WorkingDirectory, require_platform
from ukgen.kernels import load

EXAMPLE = ROOT / "examples/packed"
PAGE = (ROOT / "docs/packed-weights.md").read_text()


@pytest.fixture
def example(tmp_path):
    """Only the files that the page shows."""
    directory = WorkingDirectory(tmp_path)
    for name, text in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', PAGE, re.DOTALL):
        assert text == (EXAMPLE / name).read_text()
        directory.write(name, text)
    return directory


def test_example_verifies_and_its_commands_run(example):
    assert {each["status"] for each in example.verify("scalar").values()} == {"passed"}
    for step in re.search(r"```console\n(.*?)```", PAGE, re.DOTALL)[1].split("$ ")[1:]:
        command, _, output = step.partition("\n")
        assert output in example.run(*shlex.split(command)).stdout


@pytest.mark.parametrize("target", ["aarch64", "riscv64"])
def test_example_verifies_on_other_targets(example, target):
    require_platform(target)
    example.ukgen("verify", "neon", "rvv", "--target", target, "--require-run")


def test_example_multiplies_gguf_blocks():
    random, block_type = np.random.default_rng(0), gguf.GGMLQuantizationType.Q4_0
    data = gguf.quantize(random.standard_normal((5, 64), np.float32), block_type)
    blocks = data.view([("scale", np.float16), ("nibbles", np.uint8, 16)])
    weights = load("packed_f32_gemv__scalar_pack_any", EXAMPLE)(blocks, panel=1)
    x, output = random.standard_normal(64, np.float32), np.empty(5, np.float32)
    load("packed_f32_gemv__scalar_c1", EXAMPLE)(x.reshape(2, 32), weights, output=output)
    np.testing.assert_allclose(output, gguf.dequantize(data, block_type) @ x, atol=1e-5)
