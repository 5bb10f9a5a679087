import json
import shutil

import jsonschema
import pytest
import yaml

from helpers import ROOT, WorkingDirectory, load_built_in


def test_committed_files_are_current_and_small():
    WorkingDirectory(ROOT).ukgen("generate", "--check")
    assert sum(map(len, WorkingDirectory(ROOT).read_files().values())) < 16_000_000


def test_output_is_independent_of_path_locale_and_hash_seed(project, tmp_path):
    other = WorkingDirectory(
        shutil.copytree(
            project.path, tmp_path / "élsewhere", ignore=shutil.ignore_patterns("generated")
        )
    )
    other.ukgen(
        "generate",
        env={"PYTHONHASHSEED": "7", "LC_ALL": "C", "UKGEN_CACHE_DIR": str(tmp_path / "cache")},
    )
    assert other.read_files() == project.read_files()


def test_generate_rewrites_only_changed_files(project):
    def get_modification_times():
        return {name: (project.path / name).stat().st_mtime_ns for name in project.read_files()}

    before = get_modification_times()
    project.add_variant("{isa: neon, vectors: 3}")
    project.ukgen("generate")
    changed = {name for name, time in get_modification_times().items() if time != before[name]}
    assert "generated/src/scale/f32_neon.c" in changed
    assert "generated/src/scale/f32_sse2.c" not in changed


def test_check_names_each_kind_of_drift_and_writes_nothing(project):
    project.edit("specs/scale.yaml", "sve, rvv]}", "sve]}")
    project.edit("generated/src/scale/f32_sse2.c", "factor", "fact")
    (project.path / "generated/src/scale/f32_neon.c").unlink()
    before = project.read_files()
    report = project.ukgen("generate", "--check", status=1).stdout
    assert "stale: generated/src/scale/f32_sse2.c" in report
    assert "missing: generated/src/scale/f32_neon.c" in report
    assert "orphaned: generated/src/scale/f32_rvv.c" in report
    assert project.read_files() == before


def test_pruning_keeps_foreign_files(project):
    project.write("generated/src/scale/notes.txt", "mine")
    project.write("generated/src/scale/copy.c", project.read("generated/src/scale/f32_rvv.c"))
    project.edit("specs/scale.yaml", "sve, rvv]}", "sve]}")
    project.ukgen("generate")
    remaining_names = {path.name for path in (project.path / "generated/src/scale").iterdir()}
    assert {"notes.txt", "copy.c"} <= remaining_names
    assert "f32_rvv.c" not in remaining_names


def test_failed_generate_writes_nothing(project):
    before = project.read_files()
    project.edit("specs/scale.yaml", "each element", "every element")
    project.edit("templates/scale/kernel.c.j2", "vectors)", "vectros)")
    project.run_expecting_error("generate")
    assert project.read_files() == before


def test_one_variant_line_adds_verified_kernel(project):
    project.add_variant("{isa: scalar, vectors: 5}")
    assert project.verify("scalar")["my_f32_scale__scalar_u5"]["status"] == "passed"
    assert "count_gt_5" in project.read("generated/tests/test_scale.py")


def test_without_a_project_only_the_cache_is_written(tmp_path):
    name = "uk_f32_gavgpool__scalar_unipass_r7c1"
    assert WorkingDirectory(tmp_path).verify(name)[name]["status"] == "passed"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "doc",
    ["ends */ here", "a backslash \\", 'quotes """ \' "', "??/", "two\nlines", "größe 大 {{ x }}"],
)
def test_descriptions_are_escaped(project, doc):
    quoted = json.dumps(doc, ensure_ascii=False)
    project.edit("specs/scale.yaml", "Multiplies each element by a factor.", quoted)
    project.edit("specs/scale.yaml", "factor: {", f"factor: {{doc: {quoted}, ")
    assert project.verify("scalar")["my_f32_scale__scalar_u2"]["status"] == "passed"
    assert doc.split()[-1] in project.read("generated/include/my/family/scale.h")
    compile(project.read("generated/tests/test_scale.py"), "test_scale.py", "exec")


def test_published_schema_is_current_and_accepts_every_spec():
    published = (ROOT / "specs/schema.json").read_text()
    assert WorkingDirectory(ROOT).ukgen("schema").stdout == published
    validator = jsonschema.Draft202012Validator(json.loads(published))
    for path in (ROOT / "specs").rglob("*.yaml"):
        validator.validate(yaml.load(path.read_text(), yaml.CSafeLoader))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {"isa": "x", "vector_bytes": 16, "targets": {"t": {"flgs": []}}}, json.loads(published)
        )


def test_parallel_rendering_matches_serial_rendering(project):
    small = project.read_files()
    (project.path / "specs/many.yaml").write_text(
        "extend: gavgpool\nvariants:\n  - {isa: [sse41, f16c, neonfp16, neondot, avx512vnni], "
        "algorithm: unipass, row_tile: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], vectors: [1, 2, 3, 4, 5]}"
    )
    project.ukgen("generate")
    large, unit = project.read_files(), "generated/src/scale/f32_sse2.c"
    assert large[unit] == small[unit]
    assert large["generated/src/gavgpool/f32_sse41.c"].count(b"_unipass_") >= 50

    template = next((project.path / "templates").rglob("*.c.j2"))
    template.write_text("{{ mistake }}\n")
    assert f"{template.name}:1" in project.run_expecting_error("generate")
    assert project.read_files() == large


def test_check_detects_edit_in_spec_subdirectory(project):
    project.write("specs/_data/more.yaml", "extend: scale\nvariants: [{isa: scalar, vectors: 3}]")
    project.ukgen("generate")
    project.edit("specs/_data/more.yaml", "3", "4")
    project.ukgen("generate", "--check", status=1)


def test_check_detects_edit_in_dot_file(project):
    project.write("templates/scale/.gain.j2", "1")
    project.edit(
        "templates/scale/kernel.c.j2", "(factor)", '(factor * {% include "scale/.gain.j2" %})'
    )
    (project.path / "templates/scale/.#editor-lock").symlink_to("missing")
    project.ukgen("generate")
    project.write("templates/scale/.gain.j2", "2")
    project.ukgen("generate", "--check", status=1)


@pytest.mark.parametrize("kind", ["file", "symlink", "dangling symlink", "directory symlink"])
def test_generate_does_not_overwrite_foreign_files(project, kind):
    project.write("user/f32_sse2.c", "user data")
    path = project.path / "generated/src/scale/f32_sse2.c"
    path.unlink()
    if kind == "file":
        path.write_text("user data")
    elif kind == "directory symlink":
        shutil.rmtree(path := path.parent)
        path.symlink_to(project.path / "user")
    else:
        path.symlink_to(project.path / "user" / (path.name if kind == "symlink" else "missing"))
    project.edit("specs/scale.yaml", "each element", "every element")
    before = project.read_files(".")
    assert f"{path} is not a file that ukgen wrote" in project.run_expecting_error("generate")
    assert project.read_files(".") == before
    assert path.is_symlink() == (kind != "file")


def test_library_has_f16_conversion_variants():
    names = {kernel.name.rpartition("_")[0] for kernel in load_built_in()[0].kernels}
    integer_variants = [
        f"{isa}_{algorithm}"
        for isa in ("sse2", "sse41", "neon", "wasmsimd")
        for algorithm in ("int16", "int32")
    ]
    assert {
        f"uk_f16_f32_vcvt__{each}"
        for each in ("scalar", "f16c", "neonfp16", "avx512", *integer_variants)
    } <= names
