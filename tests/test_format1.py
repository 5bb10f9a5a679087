"""A project that release 0.1 wrote and ran still opens unchanged. Never edit tests/format1.

Release 0.1 made its scaffold, specs/tuning/blend.yaml (`tune --write`) and run.json (`bench --save`).
dispatch.json has the kernels that it selected, with null for a built-in one, which may be retuned.
"""

import json
import shutil

import pytest

from helpers import ROOT, WorkingDirectory
from ukgen.bench import records, shapes
from ukgen.spec.project import load_project

SOURCE = ROOT / "tests" / "format1"
EXPONENTIAL_REFERENCE = """
import numpy as np
from ukgen.reference import within_ulps

def reference(case):
    return within_ulps(np.exp(case.input.astype(np.float64)), 4)
"""


@pytest.fixture(scope="module")
def model():
    return load_project(SOURCE)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A copy without the extensions of built-in families, which take most of the time to build."""
    path = tmp_path_factory.mktemp("format1") / "demo"
    shutil.copytree(SOURCE, path, ignore=shutil.ignore_patterns("more_*pool.yaml"))
    return WorkingDirectory(path)


def test_dispatch_selects_the_same_kernels(model):
    for case in json.loads((SOURCE / "dispatch.json").read_text()):
        family = model.families[case["family"]]
        [contract] = [each for each in family.contracts if each.name == f"f32_{family.name}"]
        lengths = {isa.name: isa.vector_bytes for isa in model.isas[case["isa"]].ancestor_isas}
        kernel = shapes.select_kernel(model, family, contract, case["shape"], lengths)
        is_built_in = kernel.location.file.startswith("ukgen:")
        assert (None if is_built_in else kernel.name) == case["kernel"], case


def test_own_isa_keeps_its_rank(model):
    ranked = [name for name in model.isas if name in ("sse2", "mine", "sse41")]
    assert ranked == ["sse2", "mine", "sse41"]


@pytest.mark.targets
def test_kernels_pass_verification(directory):
    patterns = [
        "blend__scalar",
        "blend__avx2_u32",
        "scale__scalar",
        "scale__mine",
        "blur__scalar_d",
    ]
    results = directory.verify(*patterns, "--target", "x86_64")
    assert len(results) == 7
    assert {each["status"] for each in results.values()} == {"passed"}


def test_saved_benchmark_run_is_comparable(directory):
    assert len(records.read_baseline(SOURCE / "run.json")) == 11
    # The exit status depends on this machine's speed.
    done = directory.ukgen("bench", "f32_blend__scalar", "--compare", "run.json", status=None)
    assert "of 1 timings are slower than in run.json" in done.stderr


def test_template_that_imports_the_exponential_macros_verifies(project):
    project.write("specs/scale.py", EXPONENTIAL_REFERENCE)
    project.write(
        "templates/scale/kernel.c.j2",
        """{% from "vunary/unary.j2" import each_element, exponential_helpers with context %}
        {{ exponential_helpers() }}
        {% call shared() %}
          UK_INLINE vf32 exp_in_range(vf32 x) {
            const vf32 n = offset_exponent(x), r = reduced(x, n);
            const vf32 twice = add_f32(exp_reduced(r), add_f32(expm1_reduced(r), splat_f32(1)));
            return mul_f32(mul_f32(twice, splat_f32(0.5f)), power_of_two(n));
          }
        {% endcall %}
        {{ each_element("exp_in_range", 80, "exp_anywhere") }}""",
    )
    assert {each["status"] for each in project.verify("scalar").values()} == {"passed"}
