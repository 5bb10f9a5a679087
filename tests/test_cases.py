"""The cases that the verifier derives from a spec. Nothing here compiles a kernel."""

import itertools
import math

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import WorkingDirectory, load_built_in
from ukgen.model.errors import UkgenError
from ukgen.spec.project import load_project
from ukgen.sweep.pairs import build_covering_array
from ukgen.verify.data import make_case
from ukgen.verify.planning import CasePlanner
from ukgen.verify.references import Reference

ARGUMENTS = {
    "rows": {"type": "size", "tile": 2},
    "columns": {"type": "size", "tile": 4},
    "input": {"in": "T", "shape": ["rows", "columns"], "strides": ["input_stride"]},
    "input_stride": {"type": "stride"},
    "output": {"out": "T", "shape": ["rows"]},
    "factor": {"type": "f32", "value": 1, "sweep": [2, 3]},
}


def write_project(directory, variants=({},), args=(), **family_keys):
    family = {
        "family": "sum",
        "doc": "Sums each row.",
        "datatypes": {"f32": {"T": "f32"}},
        "template": "sum.c.j2",
        "parameters": {"version": 0},
        "tile_name": "v{version}",
        "args": ARGUMENTS | dict(args),
        "variants": [{"isa": "scalar", "version": i, **each} for i, each in enumerate(variants)],
    }
    project = WorkingDirectory(directory)
    project.write("specs/ukgen.yaml", "name: demo\nprefix: demo\n")
    project.write("specs/sum.yaml", yaml.safe_dump(family | family_keys, sort_keys=False))
    project.write("specs/sum.py", "def reference(case):\n    return case.input[:, 0]\n")
    project.write(
        "templates/sum.c.j2",
        "for (size_t r = 0; r < rows; r++) output[r] = input[r * (input_stride / 4)];",
    )
    return project


def plan_cases(directory, *arguments, **options):
    """The plan of the last variant."""
    project = load_project(write_project(directory, *arguments, **options).path)
    return CasePlanner(project).get_plan(list(project.kernels)[-1], 4)


def list_sizes(plan):
    return {(point.scalars["rows"], point.scalars["columns"]) for point in plan.points}


@settings(max_examples=12)
@given(st.integers(10, 900), st.integers(1, 90), st.integers(10, 900), st.booleans())
def test_cases_reach_each_boundary_of_a_conjunction(tmp_path, low, span, limit, is_required):
    condition = f"{low} < rows <= {low + span} and columns >= {limit}"
    plan = plan_cases(tmp_path, [{"requires" if is_required else "when": condition}])
    inside = {(r, c) for r, c in list_sizes(plan) if low < r <= low + span and c >= limit}
    assert {low + 1, low + span} <= {rows for rows, _ in inside}
    assert limit in {columns for _, columns in inside}
    assert (inside == list_sizes(plan)) == is_required


@pytest.mark.parametrize(
    "condition",
    [
        "columns % 7 == 3 and columns % 11 == 5 and columns > 1000",
        "rows * columns == 1001",
        "rows == columns + 100",
        "rows * columns >= 500000 and rows <= 100 and columns <= 20000",
        "input_stride % 4096 == 0 and rows > 9",
        "not (rows < 50 or columns < 60)",
        "factor > 100.5 and rows > 30",
        "rows > 99 if factor == 7 else columns < 0",
    ],
)
def test_cases_enter_the_dispatch_region(tmp_path, condition):
    plan = plan_cases(tmp_path, [{"when": condition}])
    assert any(eval(condition, dict(point.scalars)) for point in plan.points)
    assert not plan.untested_regions


def test_cases_enter_each_alternative_of_a_disjunction(tmp_path):
    plan = plan_cases(tmp_path, [{"when": "rows == 1 or (rows > 300 and columns > 400)"}])
    assert (301, 401) in list_sizes(plan)


def test_cases_enter_the_region_that_earlier_rules_leave(tmp_path):
    plan = plan_cases(tmp_path, [{"when": "rows < 500 or columns < 600"}, {}])
    assert any(rows >= 500 and columns >= 600 for rows, columns in list_sizes(plan))


def test_cases_reach_min_and_max(tmp_path):
    factor = {"type": "f32", "value": 1, "min": -2.5, "max": 40}
    plan = plan_cases(tmp_path, args={"factor": factor, "rows": {**ARGUMENTS["rows"], "max": 5000}})
    assert {-2.5, 40} <= {point.scalars["factor"] for point in plan.points}
    assert max(list_sizes(plan))[0] == 5000


def test_requires_keeps_every_data_sweep_and_remainder(tmp_path):
    plan = plan_cases(tmp_path, requires="columns >= 64 * factor", sweeps={"tall": {"rows": 9}})
    sweeps = {point.sweep for point in plan.points}
    assert {"tall", "offset", "data_special", "special_values", "input_stride"} <= sweeps
    assert {2, 3} == {point.scalars["factor"] for point in plan.points if point.sweep == "factor"}
    assert {columns % 4 for _, columns in list_sizes(plan)} == {0, 1, 2, 3}


def test_listed_sweep_is_an_error_only_if_no_kernel_runs_it(tmp_path):
    restricted, sweeps = {"requires": "columns >= 64"}, {"narrow": {"columns": 3}}
    assert plan_cases(tmp_path, [{}, restricted], sweeps=sweeps).points
    with pytest.raises(UkgenError, match=r"sum\.yaml:\d+: the sweep narrow has no case"):
        plan_cases(tmp_path, [restricted], sweeps=sweeps)


def test_tune_accepts_a_candidate_that_cannot_run_a_listed_sweep(tmp_path):
    project = write_project(
        tmp_path,
        sweeps={"narrow": {"columns": 3}},
        shapes=[{"rows": 2, "columns": 64}],
        search=[{"isa": "scalar", "version": 1, "requires": "columns >= 64"}],
    )
    result = project.ukgen("tune", "sum")
    assert "has no case" not in result.stdout + result.stderr


def test_verify_reports_a_region_that_is_too_large(tmp_path):
    project = write_project(tmp_path, [{"when": "columns >= 5000000000"}])
    report = project.ukgen("verify").stdout
    assert 'UNTESTED dispatch region of demo_f32_sum__scalar_v0: "columns >= 5000000000"' in report


def test_stream_conversions_run_in_their_dispatch_region():
    project = load_built_in()[0]
    for kernel in project.select(["vcvt__avx2_stream"]):
        plan = CasePlanner(project).get_plan(kernel, kernel.isa.vector_bytes)
        (rule,) = (each for each in project.families["vcvt"].rules if each.kernel is kernel)
        assert any(all(each(p.scalars) for each in rule.conditions) for p in plan.points)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=12))
@settings(max_examples=30)
def test_covering_array_contains_every_pair(level_counts):
    rows = build_covering_array(tuple(level_counts))
    for first, second in itertools.combinations(range(len(level_counts)), 2):
        pairs = {(row[first], row[second]) for row in rows}
        assert len(pairs) == level_counts[first] * level_counts[second]


def make_inputs(directory, sweep, seed, **options):
    project = load_project(write_project(directory, **options).path)
    (kernel,) = project.kernels
    reference = Reference(project.families["sum"].reference)
    points = (p for p in CasePlanner(project).get_plan(kernel, 4).points if p.sweep == sweep)
    return [make_case(kernel, point, reference, seed, frozenset()).input for point in points]


@pytest.mark.parametrize("seed", [0, 1234])
def test_each_special_value_is_alone_in_its_row_at_each_position(tmp_path, seed):
    # In order: NaNs, infinities, zeros, subnormals and type limits.
    specials = {0x7FC00000, 0xFFC00000, 0x7F800001, 0x7F800000, 0xFF800000, 0, 0x80000000}
    specials |= {1, 0x807FFFFF, 0x7F7FFFFF, 0xFF7FFFFF}
    found = set()
    for array in make_inputs(tmp_path, "special_values", seed):
        for row_index, row in enumerate(array.view(np.uint32).tolist()):
            if len(hits := [(c, bits) for c, bits in enumerate(row) if bits in specials]) == 1:
                found.add((row_index, *hits[0]))
    assert found == set(itertools.product(range(3), range(7), specials))


@pytest.mark.parametrize("low", [1e-30, -1e30])
def test_wide_range_has_values_in_every_decade(tmp_path, low):
    arguments = {"input": {**ARGUMENTS["input"], "range": [low, 1e30]}}
    arrays = make_inputs(tmp_path, "data_log_uniform", 5, args=arguments)
    values = np.concatenate([array.ravel() for array in arrays])
    assert np.float32(low) <= values.min() <= values.max() <= np.float32(1e30)
    assert set(range(-30, 30)) <= {math.floor(math.log10(each)) for each in values if each > 0}
