"""Every primitive of every ISA against numpy, through a project made for the purpose."""

import re
import shutil

import pytest
import yaml

from helpers import ROOT, TARGETS, WorkingDirectory, load_built_in, require_platform
from primitives.semantics import ARITHMETIC, LOADS, NAMES, STORES, STREAMS, get_element_size
from ukgen.render.primitives import Primitives


def get_lane_type(kind):
    return "f32" if kind.startswith("f32") else f"i{kind.split()[0][1:]}"


def make_probe(name):
    """The C that calls a primitive, and the sweep that feeds it."""
    if name in ARITHMETIC:
        semantics = ARITHMETIC[name]
        loads = "".join(
            f"const v{lane} {'abc'[i]} = load_{lane}((const void*) (input + {i} * VECTOR_BYTES), LANES_{lane[1:]});\n"
            f"(void) {'abc'[i]};\n"
            for i, lane in enumerate(map(get_lane_type, semantics.operands))
        )
        lane = get_lane_type(semantics.result)
        sweep = {
            "n": list(range(1, 25)),
            "input_bytes": "3 * vector_bytes",
            "output_bytes": "vector_bytes",
        }
        return f"{loads}store_{lane}((void*) output, {semantics.call}, LANES_{lane[1:]});", sweep
    memory, lane = (LOADS | STORES | STREAMS)[name]
    source, result = (memory, lane) if name in LOADS else (lane, memory)
    lanes = f"vector_bytes // {get_element_size(lane)}"
    counts = [lanes] if name in STREAMS else [f"min({n}, {lanes})" for n in range(1, 129)]
    sweep = {
        "n": counts,
        "input_bytes": f"n * {get_element_size(source)}",
        "output_bytes": f"n * {get_element_size(result)}",
    }
    if name in LOADS:
        return f"store_{lane}((void*) output, {name}((const void*) input, n), n);", sweep
    value = f"load_{lane}((const void*) input, n)"
    if name in STREAMS:
        return f"{name}((void*) output, {value});\nstream_fence();", sweep
    return f"{name}((void*) output, {value}, n);", sweep


@pytest.mark.parametrize("target", ["host", *TARGETS])
def test_primitives_match_numpy(target, tmp_path):
    tools, project, directory = (
        require_platform(target),
        load_built_in()[0],
        WorkingDirectory(tmp_path),
    )
    directory.write("specs/ukgen.yaml", "{name: probe, prefix: probe}")
    shutil.copy(ROOT / "tests/primitives/semantics.py", tmp_path / "specs")
    isas = [
        isa for isa in project.isas.values() if tools.can_build(isa) and tools.list_machines(isa)
    ]
    for isa in isas:
        available = Primitives(project).get_header(isa).definitions
        probes = {name: make_probe(name) for name in NAMES if name in available}
        cases = "".join(
            f"case {NAMES.index(name)}: {{\n{c}\nbreak;\n}}\n" for name, (c, _) in probes.items()
        )
        directory.write(f"templates/{isa}.c.j2", f"switch (primitive) {{\n{cases}}}")
        spec = {
            "family": f"of_{isa}",
            "reference": "semantics.py",
            "template": f"{isa}.c.j2",
            "datatypes": {"any": {}},
            "args": {
                "primitive": {"type": "size", "value": NAMES.index("load_i32")},
                "n": {"type": "size", "value": 1},
                "input": {"in": "u8", "shape": "input_bytes"},
                "output": {"out": "u8", "shape": "output_bytes"},
            },
            "knobs": {
                name: {"type": "size", "value": 4} for name in ("input_bytes", "output_bytes")
            },
            "sweeps": {
                name: {"primitive": NAMES.index(name), **sweep}
                for name, (_, sweep) in probes.items()
            },
            "variants": [{"isa": isa.name}],
        }
        directory.write(f"specs/{isa}.yaml", yaml.safe_dump(spec, sort_keys=False))
    results = directory.verify("--target", target, status=None).values()
    assert [each.get("failure") for each in results] == [None] * len(isas)
    assert min(each["cases"] for each in results) > len(NAMES)


def test_every_header_definition_is_reachable_from_a_tested_primitive():
    project = load_built_in()[0]
    primitives, reached = Primitives(project), set()
    for isa in project.isas.values():
        definitions, pending = primitives.get_header(isa).definitions, [*NAMES, "stream_fence"]
        seen = set()
        while pending:
            if (name := pending.pop()) in definitions and name not in seen:
                seen.add(name)
                pending += definitions[name].words
        reached |= seen
    assert primitives.known - reached == set()


def test_every_primitive_is_documented():
    documented = set(re.findall(r"\w+", (ROOT / "docs/primitives.md").read_text()))
    assert Primitives(load_built_in()[0]).known & set(NAMES) <= documented
