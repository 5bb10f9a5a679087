"""The order and conditions of dispatch rules, read from specs without compiling."""

import pytest

from helpers import WorkingDirectory
from ukgen.dispatch.selection import explain_dispatch, find_reachable_kernels
from ukgen.model.errors import UkgenError
from ukgen.spec import project as project_module
from ukgen.spec.project import ProjectReader, load_project

FAMILY = """\
family: {name}
reference: reference.py
datatypes: {{f32: {{T: f32}}}}
template: kernel.c.j2
parameters: {{vectors: 1}}
tile_name: v{{vectors}}
args:
  count: {{type: size, tile: vectors}}
  output: {{out: T, shape: [count]}}
variants:
  - {{isa: scalar, vectors: 4, when: count % 2 == 0}}
  - {{isa: scalar, vectors: [2, 1]}}
"""
SCALAR = "{isa: scalar, bit: 0, priority: 0, vector_bytes: 4, targets: {x86_64: {}}}"
TUNING = """\
extend: fill
conditions: {threshold: 100, is_long: count > threshold}
rules:
  - {vectors: 4, when: is_long}
  - {isa: scalar, vectors: 2, when: count > threshold // 10}
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A built-in library with the family `fill` and its tuning file."""
    directory = WorkingDirectory(tmp_path / "library")
    target = "{condition: '1', pointer_size: 8, emulator: none}"
    directory.write("specs/ukgen.yaml", f"{{name: uk, prefix: uk, targets: {{x86_64: {target}}}}}")
    directory.write("specs/scalar.yaml", SCALAR)
    directory.write("specs/fill.yaml", FAMILY.format(name="fill"))
    directory.write("specs/reference.py", "")
    directory.write("specs/tuning/fill.yaml", TUNING)
    monkeypatch.setattr(project_module, "BUILT_IN", directory.path)
    return directory


@pytest.fixture
def consumer(tmp_path, library):
    """An empty project over `library`."""
    directory = WorkingDirectory(tmp_path / "consumer")
    directory.write("specs/ukgen.yaml", "{name: my, prefix: my}")
    directory.write("specs/reference.py", "")
    return directory


def select_tiles(directory, counts, family="fill"):
    rules = load_project(directory.path).families[family].rules
    return [
        next(r.kernel.tile for r in rules if all(each({"count": count}) for each in r.conditions))
        for count in counts
    ]


def test_rules_add_thresholds_to_variants(library):
    assert select_tiles(library, [2, 12, 101, 102]) == ["v1", "v2", "v2", "v4"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("doc: Unchanged.", "v1 v2 v2 v4"),
        ("variants: [{isa: scalar, vectors: 8, when: is_long}]", "v1 v2 v8 v8"),
        ("variants: [{isa: scalar, vectors: 4, when: count < 20}]", "v4 v4 v2 v4"),
        (
            "variants: [{isa: scalar, vectors: 8, instead_of: my_f32_fill__scalar_v2}]",
            "v1 v8 v8 v4",
        ),
        ("conditions: {threshold: 10}", "v2 v4 v2 v4"),
        ("rules: [{vectors: 4}]", "v4 v4 v2 v4"),
        ("rules: [{vectors: 2, when: false}]", "v1 v1 v1 v4"),
    ],
)
def test_project_extension_precedes_built_in_tuning(consumer, text, expected):
    consumer.write("specs/tuning/fill.yaml", f"extend: fill\n{text}")
    assert select_tiles(consumer, [2, 12, 101, 102]) == expected.split()


@pytest.mark.parametrize(
    ("parameters", "expected"), [("{}", ["v1", "v8"]), ("{threshold: 1}", ["v8", "v8"])]
)
def test_like_inherits_conditions_but_not_rules(consumer, parameters, expected):
    consumer.write(
        "specs/other.yaml",
        "family: other\nlike: fill\nreference: reference.py\ndatatypes: {f32: {T: f32}}\n"
        f"parameters: {parameters}\n"
        "variants: [{isa: scalar, vectors: 8, when: is_long}, {isa: scalar}]",
    )
    assert select_tiles(consumer, [2, 101], "other") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules: [{vectors: 3}]", "matches no kernel of fill"),
        ("rules: [{vectros: 2}]", 'Did you mean "vectors"?'),
        ("rules: [{isa: scaler}]", 'Did you mean "scalar"?'),
        ("rules: [{when: is_lung}]", 'Did you mean "is_long"?'),
        ("conditions: {threshold: cuont}", 'Did you mean "count"?'),
        ("conditions: {threshold: threshold + 1}", "threshold depends on itself"),
        ("conditions: {count: 3}", 'already uses the name "count"'),
    ],
)
def test_invalid_tuning_is_reported_with_its_line(consumer, text, message):
    consumer.write("specs/tuning/fill.yaml", f"extend: fill\n{text}")
    with pytest.raises(UkgenError, match=r"^specs/tuning/fill\.yaml:2: ") as caught:
        load_project(consumer.path)
    assert message in str(caught.value)


def test_project_family_takes_precedence_over_later_built_in(consumer, library):
    consumer.write("specs/mine.yaml", FAMILY.format(name="fill").replace("4, when", "8, when"))
    assert select_tiles(consumer, [2, 3]) == ["v8", "v2"]
    # The built-in family that is `like` the same name keeps the built-in base and its conditions.
    library.write(
        "specs/derived.yaml",
        "family: derived\nlike: fill\nreference: reference.py\ndatatypes: {f32: {T: f32}}\n"
        "variants: [{isa: scalar, vectors: 8, when: is_long}, {isa: scalar}]",
    )
    consumer.edit("specs/mine.yaml", "v{vectors}", "own{vectors}")
    consumer.write("specs/more.yaml", "extend: derived")
    assert select_tiles(consumer, [2, 101], "derived") == ["v1", "v8"]


def test_project_isa_takes_precedence_over_later_built_in(consumer, library):
    isa = "isa: wide\nextends: scalar\ntargets: {x86_64: {}}\n"
    consumer.write("specs/wide.yaml", isa + "vector_bytes: 32")
    before = load_project(consumer.path).isas["wide"]
    library.write("specs/wide.yaml", isa + "vector_bytes: 64\nbit: 13\npriority: 70")
    after = load_project(consumer.path).isas["wide"]
    assert (after.vector_bytes, after.bit, after.priority) == (32, before.bit, before.priority)


def add_struct(directory, name, fields, extra=""):
    struct = f"  params: {{struct: limits, fields: {{{fields}}}}}\nvariants:"
    directory.write(
        f"specs/{name}.yaml", FAMILY.format(name=name).replace("variants:", struct) + extra
    )


LOW, HIGH = "low: {type: f32, value: 0}", "high: {type: f32, value: 1}"


@pytest.mark.parametrize("fields", [f"{HIGH}, {LOW}", LOW, f"{LOW}, high: {{type: s32, value: 1}}"])
def test_struct_conflict_between_families_is_an_error(consumer, fields):
    add_struct(consumer, "first", f"{LOW}, {HIGH}")
    add_struct(consumer, "second", f"{LOW.replace('0', '5')}, {HIGH}")
    assert len(load_project(consumer.path).families) == 2
    add_struct(consumer, "second", fields)
    with pytest.raises(UkgenError, match=r"^specs/second.yaml:10: .*limits.* specs/first.yaml:10"):
        load_project(consumer.path)


def test_struct_conflict_within_a_family_is_an_error(consumer):
    algorithm = f"algorithms: {{other: {{args: {{params: {{fields: {{{HIGH}}}}}}}}}}}"
    add_struct(consumer, "first", LOW, f"  - {{isa: scalar, algorithm: other}}\n{algorithm}")
    with pytest.raises(UkgenError, match=r"struct limits \{high: f32\}.*\{low: f32\}"):
        load_project(consumer.path)
    add_struct(consumer, "first", "low: {type: T, value: 0}")
    consumer.edit("specs/first.yaml", "{f32: {T: f32}}", "{f32: {T: f32}, s8: {T: s8}}")
    with pytest.raises(UkgenError, match=r"s8_first declares struct limits \{low: s8\}"):
        load_project(consumer.path)


def test_read_valid_families_isolates_errors(consumer):
    consumer.write("specs/valid.yaml", FAMILY.format(name="valid"))
    consumer.write("specs/variant.yaml", FAMILY.format(name="variant") + "  - {isa: avx3}")
    consumer.write("specs/any_name.yaml", FAMILY.format(name="key") + "unknown_key: 1")
    consumer.write("specs/syntax.yaml", "family: [")
    consumer.write("specs/child.yaml", FAMILY.format(name="child") + "like: syntax")
    consumer.write("specs/tuning/fill.yaml", "extend: fill\nrules: 3")
    project, errors = ProjectReader(consumer.path).read_valid_families()
    assert list(project.families) == ["valid"]
    assert {name: str(error).partition(":")[0] for name, error in errors.items()} == {
        "child": "specs/syntax.yaml",
        "fill": "specs/tuning/fill.yaml",
        "key": "specs/any_name.yaml",
        "syntax": "specs/syntax.yaml",
        "variant": "specs/variant.yaml",
    }


KNOBS = """\
knobs:
  sign: {type: s32, value: 1, sweep: [-1], min: -1}
  signed_count: {type: s32, value: sign * count}
  total: {type: size, value: 3 * count}
  varied: {type: size, value: count}
  limit: {type: size, value: 64}
sweeps: {other: {varied: 5}}
requires: [sign != 0, count % vectors == 0]
algorithms:
  bounded: {knobs: {sign: {min: 0}}}
  reordered: {signature: [output, count]}
"""


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("requires: sign > 0", 'never picks it: it requires "sign > 0" (specs/more.yaml:2)'),
        ("requires: signed_count > 0", "do not pass the swept knob signed_count"),
        ("requires: varied > 0", "do not pass the swept knob varied"),
        ("sign: 1", 'never picks it: it requires "sign == 1"'),
        ("algorithm: bounded", 'never picks it: it requires "sign >= (0)"'),
        ("algorithm: reordered", "never picks it: the signature of reordered"),
        ("overread: 16", "never picks it: it reads 16 bytes past its inputs"),
        ("when: false", 'never picks it: "false" (specs/more.yaml:2) is never true'),
        ("instead_of: missing", "never picks it: instead_of names missing"),
        ("when: sign > 0", "may pick it when count % vectors == 0."),
        ("requires: total < 9 or count == 8", "== 0 and (total < 9 or count == 8)."),
        ("requires: count < limit", "== 0 and count < limit."),
    ],
)
def test_explain_dispatch_gives_conditions_or_reason(consumer, keys, expected):
    consumer.write("specs/own.yaml", FAMILY.format(name="own") + KNOBS)
    consumer.write(
        "specs/more.yaml", f"extend: own\nvariants: [{{isa: scalar, vectors: 8, {keys}}}]"
    )
    family = load_project(consumer.path).families["own"]
    kernel = family.kernels[-1]
    [sentence] = explain_dispatch(family, kernel)
    assert expected in sentence
    assert any(rule.kernel is kernel for rule in family.rules) == ("may pick" in sentence)


def test_explain_dispatch_names_the_shadowing_kernel(consumer):
    consumer.write("specs/own.yaml", FAMILY.format(name="own"))
    family = load_project(consumer.path).families["own"]
    assert (
        "it: my_f32_own__scalar_v2 (specs/own.yaml:12) precedes"
        in explain_dispatch(family, family.kernels[-1])[0]
    )


def test_family_requires_on_a_parameter_keeps_later_kernels_reachable(consumer):
    consumer.write("specs/own.yaml", FAMILY.format(name="own") + KNOBS)
    reachable = find_reachable_kernels(load_project(consumer.path), ["scalar"])
    assert [kernel.tile for kernel in reachable] == ["v4", "v2", "v1"]
