import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import WorkingDirectory
from ukgen.model.errors import UkgenError
from ukgen.render.library import Renderer
from ukgen.spec.project import load_project

SPEC = "specs/scale.yaml"
TEMPLATE = "templates/scale/kernel.c.j2"


@pytest.fixture(scope="module")
def scaffold(tmp_path_factory):
    directory = WorkingDirectory(tmp_path_factory.mktemp("scaffold"))
    directory.ukgen("init", "project", "--prefix", "my")
    return directory.path / "project"


@pytest.fixture
def project(scaffold, tmp_path):
    """As in conftest.py, but copied, since `ukgen init` takes longer than most of these tests."""
    return WorkingDirectory(shutil.copytree(scaffold, tmp_path / "my project"))


def get_load_error(project):
    with pytest.raises(UkgenError) as caught:
        Renderer(load_project(project.path)).render_all()
    return str(caught.value)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("{isa: avx3}", 'unknown ISA "avx3". Did you mean "avx2"?'),
        ("{isa: sse2, vectros: 1}", 'unknown key "vectros". Did you mean "vectors"?'),
        ("{isa: sse2, datatype: f16}", 'unknown datatype "f16"'),
        ("{isa: sse2, algorithm: fast}", 'unknown algorithm "fast"'),
        ("{isa: sse2, vectors: 1, vectors: 3}", 'the key "vectors" repeats'),
        ("{isa: sse2, vectors: 0}", "vectors must be from 1"),
        ("{isa: sse2, vectors: 1.5}", "must be an integer"),
        ("{isa: sse2, vectors: true}", "must be an integer"),
        ("{isa: sse2, vectors: []}", "at least 1 item"),
        ("{isa: sse2, vectors: 5000}", "the tile of count would be 20000"),
        ("{isa: sse2, vectors: [3, 3]}", "my_f32_scale__sse2_u12 is already defined"),
        ("{isa: sse2, vectors: 1, when: cuont > 3}", 'unknown name "cuont". Did you mean "count"?'),
        ("{isa: sse2, vectors: 1, when: count >}", 'cannot read "count >"'),
        ("{isa: sse2, vectors: 1, when: __import__('os')}", 'unknown function "__import__"'),
        ("{isa: sse2, vectors: 1, requires: vectors > 1}", 'violates "vectors > 1"'),
        ("{isa: sse2, vectors: 1, template: nothing.j2}", "templates/nothing.j2 does not exist"),
        ("{isa: sse2, vectors: 1, template: ../../secret}", "template:"),
        ("{vectors: 1}", 'the key "isa" is missing'),
        (
            f"{{isa: sse2, vectors: {list(range(1, 200))}, count: {list(range(1, 200))}}}",
            "at most 20000 kernels",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_variant_is_reported_with_its_line(project, variant, message):
    line = project.add_variant(variant)
    assert get_load_error(project).startswith(f"{SPEC}:{line}: ")
    assert message in get_load_error(project)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (SPEC, "format: 1", "format: 7", "has format 7, and this ukgen reads up to 1"),
        (SPEC, "tile_name:", "tilename:", 'Did you mean "tile_name"?'),
        (SPEC, 'family: "scale"', "family: ../../escape", "family:"),
        (SPEC, "u{unroll}", "../u{unroll}", "cannot be part of a C name"),
        (SPEC, "{in: T, shape: [count]}", "{in: T, shap: [count]}", 'Did you mean "shape"?'),
        (SPEC, "{in: T, shape: [count]}", "{in: T, shape: [cnt]}", 'unknown name "cnt"'),
        (SPEC, "{in: T, shape: [count]}", "{in: f33, shape: [count]}", '"f33"'),
        (SPEC, "  factor:", "  float:", 'the name "float" is reserved'),
        (SPEC, "vectors * lanes", "unroll + 1", "unroll depends on itself"),
        (SPEC, "vectors * lanes", "lanes // (vectors - 2)", "by zero"),
        (SPEC, "  f32: {T", "\tf32: {T", "not valid YAML"),
        (TEMPLATE, "f32, vectors)", "f32, vectros)", 'Did you mean "vectors"?'),
        (TEMPLATE, 'v.load(T, "input")', 'has("lookup_32")', 'unknown primitive "lookup_32"'),
        (TEMPLATE, "{% endfor %}", "{% endfro %}", "endfro"),
        (TEMPLATE, 'v.load(T, "input")', "1 // 0", "by zero"),
    ],
)
def test_spec_or_template_error_is_reported_with_its_line(project, name, old, new, message):
    line = project.edit(name, old, new)
    assert f"{name}:{line}" in get_load_error(project)
    assert message in get_load_error(project)


def test_load_project_reports_all_errors(project):
    lines = [
        project.add_variant(line)
        for line in ("{isa: avx3}", "{isa: neon, vector: 1}", "{isa: sve, vectors: -1}")
    ]
    assert [
        each.split(": ")[0] for each in project.run_expecting_error("generate").splitlines()
    ] == [f"{SPEC}:{n}" for n in lines]


def test_missing_primitive_error_names_isa_and_template(project):
    project.edit(TEMPLATE, "const vf32 scale", "(void) splat_i16(0);\nconst vf32 scale")
    assert f"{TEMPLATE} needs splat_i16, which the ISA scalar lacks" in get_load_error(project)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("case.factor", "case.fatcor", "fatcor"),
        ("    product =", "    product = =", "syntax"),
        ("import numpy", "import nupmy", "nupmy"),
    ],
)
def test_reference_error_is_reported_with_its_line(project, old, new, message):
    line = project.edit("specs/scale.py", old, new)
    error = project.run_expecting_error("verify", "scalar")
    assert error.startswith(f"specs/scale.py:{line}: ")
    assert message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "aliases expanded",
        ),
        ("a: &a [*a]", "nest at most"),
        ("a: &a {<<: *a}", "nest at most"),
        ("a: " + "[" * 100_000, "nest"),
        ("#" * 2_000_000, "at most 1048576 bytes"),
        (b"doc: gr\xf6\xdfe", "UTF-8"),
        ("", "a mapping"),
    ],
    ids=["aliases", "cycle", "merge cycle", "depth", "size", "latin-1", "empty"],
)
def test_spec_exceeding_a_limit_is_rejected(project, text, message):
    project.write("specs/other.yaml", text)
    assert get_load_error(project).startswith("specs/other.yaml:")
    assert message in get_load_error(project)


def test_sweep_exceeding_the_memory_limit_is_rejected(project):
    project.edit(SPEC, "variants:", "sweeps: {huge: {count: 2000000000}}\nvariants:")
    assert "the limit is" in project.run_expecting_error("verify", "scalar")


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("sse2", "SSE2").replace("{T: f32}", "{T: F32}").encode(),
        lambda text: (
            text.replace("vectors: 2", 'vectors: "2"').replace("format: 1", "format: '1'").encode()
        ),
        lambda text: text.replace("vectors: 2", "vectors: 2.0").replace("1.5", "15e-1").encode(),
        lambda text: (
            text.replace("input: {", "input: &row {")
            .replace("{out: T, shape: [count]}", "{out: T, shape: count}")
            .encode()
        ),
        lambda text: text.replace("\n", "  # é\n").rstrip().encode(),
        lambda text: f"---\n{text}...\n".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "upper case", "quoted", "float", "anchor", "comments", "markers"],
)
def test_encoding_and_formatting_do_not_change_output(project, reformat):
    before = project.read_files()
    project.write(SPEC, reformat(project.read(SPEC)))
    project.write(TEMPLATE, project.read(TEMPLATE).replace("\n", "\r\n").encode("utf-8-sig"))
    project.ukgen("generate")
    assert project.read_files() == before


def test_yml_suffix_is_accepted(project):
    before = project.run_json("list")
    for path in (project.path / "specs").glob("*.yaml"):
        path.rename(path.with_suffix(".yml"))
    assert [each["name"] for each in project.run_json("list")] == [each["name"] for each in before]


TOKENS = [
    "count",
    "lanes",
    "T",
    "f32",
    "size",
    "stride",
    "0",
    "-1",
    "1e999",
    "2.5",
    "true",
    "null",
    "[]",
    "{}",
    "''",
    "*",
    "+",
    "//",
    "%",
    "(",
    ")",
    ",",
    ":",
    "if",
    "else",
    "min(",
    "sizeof(",
    "\n",
    "&a",
    "*a",
]


def test_mutated_spec_gives_output_or_a_located_error(project):
    project.edit(SPEC, "sse2, avx2, avx512, neon, wasmsimd, sve, rvv]", "sse2, sve]")
    tokens = [
        token
        for line in project.read(SPEC).splitlines()
        for token in (*line.split("#")[0].split(" "), "\n")
    ]

    @settings(max_examples=250)
    @given(
        st.dictionaries(
            st.integers(0, len(tokens) - 1), st.sampled_from(TOKENS), min_size=1, max_size=2
        )
    )
    def check_edits(edits):
        def apply_edit(index, token):
            # Keeps the punctuation, so that most edits get past the YAML parser.
            return (
                token.replace(token.strip("{}[],:"), edits[index], 1) if index in edits else token
            )

        project.write(
            SPEC, " ".join(apply_edit(*each) for each in enumerate(tokens)).replace("\n ", "\n")
        )
        try:
            tree = Renderer(load_project(project.path)).render_all()
        except UkgenError as error:
            assert re.match(r"(specs|templates)/[\w/.]+:\d+: ", str(error))
        else:
            assert any(path.endswith("/dispatch.c") for path in tree)

    check_edits()
