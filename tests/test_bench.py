"""The reports and files of bench and tune. Where rank matters, a delay loop makes one kernel slow."""

import json
from pathlib import Path

import pytest

from helpers import load_built_in, require_platform
from ukgen.dispatch.layouts import describe_layout_change
from ukgen.model.errors import UkgenError
from ukgen.spec.document import parse_document
from ukgen.spec.editing import append_variants

TEMPLATE = "templates/scale/kernel.c.j2"
DELAY_LOOP = "for (volatile int i = 0; i < 100000; i++) {}\n"
SCALAR_ONLY = {"UKGEN_MAX_ISA": "scalar"}


@pytest.fixture
def tunable(project):
    """The variant in use is slow, u8 is fast but wrong, and u4 does not compile."""
    project.edit("specs/scale.yaml", "search:", "search:\n  - {isa: scalar, vectors: [1, 2, 4, 8]}")
    faults = (
        "{{ {2: DELAY_LOOP, 4: 'oops;', 8: 'if (count > 9) return;'}.get(vectors, '') }}\n".replace(
            "DELAY_LOOP", repr(DELAY_LOOP)
        )
    )
    project.edit(TEMPLATE, "const vf32 scale", faults + "const vf32 scale")
    return project


def test_bench_measures_dispatched_kernel_scalar_kernel_and_floor(project):
    results = project.run_json("bench", "--shape", "count=64..256", "--plot", "plot.png")["results"]
    assert {each["shape"]["count"] for each in results} == {64, 128, 256}
    assert {each["isa"] for each in results if not each["dispatched"]} == {"scalar"}
    assert {each["isa"] for each in results if each["dispatched"]} <= set(
        require_platform("host").native_isas[1:]
    )
    for each in results:
        assert each["bytes"] == 8 * each["shape"]["count"]
        assert each["gb_per_s"] == pytest.approx(each["bytes"] / each["seconds"] / 1e9)
        assert each["quartiles"][0] <= each["seconds"] <= each["quartiles"][1]
    assert (project.path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_compare_fails_only_on_a_regression(project):
    options = ["bench", "scalar", "--shape", "count=16"]
    project.ukgen(*options, "--save", "saved.json")
    report = json.loads(project.read("saved.json"))
    for name, seconds in (("fast.json", 1e-15), ("slow.json", 100)):
        times = {"seconds": seconds, "quartiles": [seconds, seconds], "floor_seconds": 100}
        results = [each | times for each in report["results"]]
        project.write(name, json.dumps(report | {"results": results}))
    regression = project.ukgen(*options, "--compare", "fast.json", status=1)
    assert "SLOWER my_f32_scale__scalar_u2" in regression.stderr
    assert "0 of 1 timings" in project.ukgen(*options, "--compare", "slow.json").stderr
    project.write("other.json", json.dumps({"format": 1, "results": [{}]}))
    assert "is not a run" in project.run_expecting_error(*options, "--compare", "other.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shape", "cuont=3"], 'Did you mean "count"?'),
        (["--shape", "count"], "NAME=NUMBER"),
        (["--shape", "count=64..8"], "must run upward"),
        (["wasmsimd"], "are not timed"),
    ],
)
def test_bench_rejects_invalid_arguments(project, arguments, message):
    assert message in project.run_expecting_error("bench", *arguments)


def test_tune_stores_only_a_verified_winner(tunable):
    report = tunable.run_json("tune", "scale", "--shape", "count=100", "--write", env=SCALAR_ONLY)
    assert set(report["rejected"]) == {"my_f32_scale__scalar_u4", "my_f32_scale__scalar_u8"}
    assert [each["winner"] for each in report["contests"]] == ["my_f32_scale__scalar_u1"]
    assert "50 <= count <= 200" in tunable.read("specs/tuning/scale.yaml")
    tunable.ukgen("generate", "--check")
    results = tunable.run_json(
        "bench", "--shape", "count=100", "--shape", "count=500", env=SCALAR_ONLY
    )["results"]
    assert [each["name"][-2:] for each in results if each["dispatched"]] == ["u1", "u2"]


def test_tune_without_write_changes_nothing(tunable):
    before = tunable.read_files(".")
    assert "winner" in tunable.ukgen("tune", "scale", "u1", env=SCALAR_ONLY).stdout
    assert tunable.read_files(".") == before


def test_tuning_loads_after_its_baseline_is_removed(tunable):
    tunable.ukgen("tune", "scale", "u1", "--write", env=SCALAR_ONLY)
    tunable.edit("specs/scale.yaml", "{vectors: 2}", "{vectors: 3}")
    assert {each["status"] for each in tunable.verify("scalar").values()} == {"passed"}


def test_bench_names_a_kernel_that_crashes(project):
    project.edit(TEMPLATE, "const vf32 scale", "__builtin_trap();\nconst vf32 scale")
    assert "Run: ukgen verify my_f32_scale__scalar_u2" in project.run_expecting_error(
        "bench", env=SCALAR_ONLY
    )


def test_tune_write_keeps_a_hand_written_tuning_file(tunable):
    text = (
        "# Measured on one CPU.\nextend: scale\nconditions: {is_long: count > 9} # Why 9?\n"
        "rules:\n  - isa: scalar\n    when: is_long\n"
    )
    tunable.write("specs/tuning/scale.yaml", text)
    tunable.ukgen("tune", "scale", "u1", "--write", env=SCALAR_ONLY)
    assert tunable.read("specs/tuning/scale.yaml") == text + (
        "variants:\n  - {isa: scalar, vectors: 1, datatype: f32, instead_of: my_f32_scale__scalar_u2}\n"
    )
    assert "pick it when is_long" in tunable.ukgen("show", "scalar_u1").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "marked",
    [
        "extend: é # Why.<\nvariants:\n  - {isa: b}>",
        "extend: a\nvariants:\n- {isa: a} # Why.<\n- {isa: b}>\n\n# Next.\nsearch: []\n",
        "variants: &all\r\n    - isa: a # Why.<\r\n    - {isa: b}>\r\nextend: a\r\n",
        "doc: &a {isa: a}\nvariants:\n  - *a<\n  - {isa: b}>\n...\n",
        "variants:\n  - isa:\n      - a\n    when: >-\n      a\n<  - {isa: b}\n>doc: a\n",
        "---\n  rules:\n  - isa: a<\n  variants:\n    - {isa: b}>\n...\n",
        "variants: [< {isa: b}>] # None.\n",
        "variants: [\n  {isa: a},< {isa: b}> # Why.\n]\n",
        "{extend: a<, variants: [{isa: b}]>}",
        "variants: [{isa: b}]<>\n",
    ],
)
def test_append_variants_only_inserts_text(marked, encoding):
    before, _, rest = marked.partition("<")
    inserted, _, after = rest.partition(">")
    source = (before + after).encode(encoding)
    result = append_variants(parse_document(source, Path(), "a.yaml"), source, [{"isa": "b"}])
    assert result == (before + inserted + after).encode(encoding)


def test_append_variants_does_not_change_an_aliased_list():
    source = b"variants: &all [{isa: a}]\nsearch: *all\n"
    with pytest.raises(UkgenError, match=r"a\.yaml:1: cannot extend .*\{isa: b\}"):
        append_variants(parse_document(source, Path(), "a.yaml"), source, [{"isa": "b"}])


def test_tune_changes_a_published_layout_only_on_request(tunable):
    layout = "publish: [unroll]\nknobs: {panel: {type: size, value: unroll}}\nargs:"
    tunable.edit("specs/scale.yaml", "args:", layout)
    command = ["tune", "scale", "u1", "--write"]
    refused = tunable.ukgen(*command, env=SCALAR_ONLY)
    assert "(unroll 2 to 1), so it cannot win" in refused.stderr
    assert not (tunable.path / "specs/tuning").exists()
    accepted = tunable.ukgen(*command, "--allow-layout-change", env=SCALAR_ONLY)
    assert "(unroll 2 to 1). Once it is stored, repack" in accepted.stderr
    assert "vectors: 1" in tunable.read("specs/tuning/scale.yaml")


def test_gemm_layout_excludes_row_tile():
    kernels = {kernel.name.removeprefix("uk_"): kernel for kernel in load_built_in()[0].kernels}
    tall = kernels["f32_gemm__avx2_r6c16"]
    assert describe_layout_change(tall, kernels["f32_gemm__avx2_r4c16"]) == ""
    assert (
        describe_layout_change(
            kernels["qs8_gemm__avx2_r4c16"], kernels["qs8_gemm__avx512vnni_r4c64"]
        )
        == "depth_tile 2 to 4, column_tile 16 to 64, a_offset 0 to 128"
    )
