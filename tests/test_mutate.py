import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import WorkingDirectory, load_built_in, require_platform
from ukgen.mutate.mutations import list_mutations
from ukgen.mutate.tokens import tokenize_code
from ukgen.render.kernels import get_unit_path
from ukgen.render.source_map import SourceMap

KERNEL_NAME = "my_f32_scale__scalar_u2"
TEMPLATE = "templates/scale/kernel.c.j2"
# No sweep has a factor above 100, so no case reaches line 3.
PARTLY_TESTED_TEMPLATE = """\
{# A comment. #}
if (factor > 100) {
  output[0] = factor;
  return;
}
for (size_t i = 0; i < count; i++) output[i] = input[i] * factor;
"""


def list_mutated_bodies(body):
    head, tail = "void kernel(void) { ", " }"
    text = head + body + tail
    mutations = list_mutations({"kernel.c": text}, "kernel", {})
    return [each.apply_to(text).removeprefix(head).removesuffix(tail) for each in mutations]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int x = a <= b;", ["int x = a < b;"]),
        ("int x = a<<b;", ["int x = a>>b;"]),
        ("int x = a-1;", ["int x = a+1;", "int x = a-2;", "int x = a-0;"]),
        ("int x = -a;", ["int x = a;"]),
        ("int x = 0xFFu;", ["int x = 0x100u;", "int x = 0xfeu;"]),
        ("float x = 0x1p-3f;", ["float x = (0x1p-3f * 2);"]),
        ("T* x = (T*) &p->y; T *z = *q;", []),
        ("T x = _mm_min_ps(a, b);", ["T x = _mm_max_ps(a, b);"]),
        ("T x = LANES_32;", ["T x = (LANES_32 - 1);"]),
        ("if (a) f(b); else return;", ["if (a) ; else return;", "if (a) f(b); else ;"]),
        ("for (T i = a; i; --i) {}", ["for (T i = a; i; ++i) {}"]),
        ('T x = "1 + 2"; /* 1 + 2 */ (void) x; return y;', []),
        ("T x[4]; __builtin_prefetch(p + 64);", []),
    ],
)
def test_list_mutations_of_statement(body, expected):
    assert list_mutated_bodies(body) == expected


def test_list_mutations_skips_unused_definitions():
    text = """
    #define CALL_HELPER() through_macro()
    static const int used_table[] = {10};
    static const int unused_table[] = {20};
    static int unused(void) { return 30; }
    static int through_macro(void) { return 40; }
    static __attribute__((noinline)) int helper(int i) { return used_table[i]; }
    int kernel(int i) { return helper(i) ? CALL_HELPER() : 50; }
    """
    originals = {each.original for each in list_mutations({"kernel.c": text}, "kernel", {})}
    assert originals == {"10", "40", "50"}


C_FRAGMENTS = [*"{}()[];=*-<,\n\"'#", "kernel", "if", "case", "09", "1.e", "/*", "x", " ", "add"]


@given(st.lists(st.sampled_from(C_FRAGMENTS)).map("".join))
def test_tokens_and_mutations_match_any_text(body):
    text = f"void kernel(void) {{{body}"
    for token in tokenize_code(text):
        assert text[token.start : token.end] == token.text
    for mutation in list_mutations({"kernel.c": text}, "kernel", {}):
        assert text.startswith(mutation.original, mutation.start)
        assert mutation.apply_to(text) != text


def test_source_map_gives_template_line_of_each_loop():
    project, tree = load_built_in()
    for family in project.families.values():
        text = tree[get_unit_path(family.kernels[-1])]
        source_map = SourceMap(project, text)
        loops = [(n, line) for n, line in enumerate(text.split("\n"), 1) if "  for (" in line]
        assert loops
        for number, line in loops:
            location = source_map.find_origin(number, line.index("for (") + 1)[0]
            template_lines = (project.root / location.file).read_text().split("\n")
            assert "for (" in template_lines[location.line - 1]


@pytest.fixture(scope="module")
def partly_tested(tmp_path_factory):
    """A project with its own cache, and the report on all mutants of one kernel."""
    parent = WorkingDirectory(tmp_path_factory.mktemp("mutate"))
    parent.ukgen("init", "my project", "--prefix", "my")
    project = WorkingDirectory(parent.path / "my project")
    project.write(TEMPLATE, PARTLY_TESTED_TEMPLATE)
    generated_files = project.read_files()
    env = {"UKGEN_CACHE_DIR": str(parent.path / "cache"), "CFLAGS": "-g -Werror"}
    report = project.run_json("mutate", KERNEL_NAME, "--count", 25, status=1, env=env)
    assert project.read_files() == generated_files
    return project, report


def test_mutate_reports_survivors_by_template_line(partly_tested):
    _, report = partly_tested
    statuses = {(m["line"], m["mutated_code"]): m["status"] for m in report["mutants"]}
    loop = "for (size_t i = 0; i < count; i++) output[i] = input[i] * factor;"
    assert {mutant["template"] for mutant in report["mutants"]} == {TEMPLATE}
    assert statuses[3, "output[1] = factor;"] == "survived"
    assert statuses[6, loop.replace("<", "<=")] == "killed"
    assert statuses[6, loop.replace("*", "+")] == "killed"
    for status in ("killed", "survived"):
        assert report[status] == list(statuses.values()).count(status) > 0


def test_mutate_keeps_no_mutant_in_cache(partly_tested):
    project, _ = partly_tested
    cache_directory = project.path.parent / "cache"
    assert not list(cache_directory.glob("scratch/*"))
    assert not any(KERNEL_NAME.encode() in p.read_bytes() for p in cache_directory.glob("store/*"))


@pytest.mark.parametrize(("status", "exit_status"), [("killed", 0), ("survived", 1)])
def test_replay_command_verifies_one_mutant(partly_tested, status, exit_status):
    project, report = partly_tested
    mutant = next(each for each in report["mutants"] if each["status"] == status)
    output = project.ukgen(*shlex.split(mutant["replay"])[1:], status=exit_status).stdout
    assert output.startswith(f"{TEMPLATE}:{mutant['line']}: {status}: ")
    assert f"  - {mutant['code']}\n  + {mutant['mutated_code']}\n" in output


def test_mutate_samples_by_seed_on_cross_target(project):
    require_platform("riscv64")
    arguments = ("mutate", KERNEL_NAME, "--target", "riscv64", "--count", 2, "--seed", 7)
    first, second = (project.run_json(*arguments, status=None) for _ in range(2))
    assert first["killed"] + first["survived"] == 2
    assert [m["replay"] for m in first["mutants"]] == [m["replay"] for m in second["mutants"]]


def test_mutate_classifies_mutants_of_hand_written_source(project):
    project.write(
        "templates/scale/hand.c",
        """\
#include "limit.h"

void scale(size_t count, const float* input, float* output, float factor) {
  while (has_elements(count)) {
    count--;
    output[count] = (input ? input[count] : 0) * factor;
  }
}
""",
    )
    project.write(
        "templates/scale/limit.h",
        "static inline int has_elements(size_t count) {\n"
        "  const struct { char bit : 8; } unused = {0};\n"
        "  return (void) unused, count != 0;\n}\n",
    )
    project.add_variant("{isa: scalar, vectors: 1, source: scale/hand.c, symbol: scale}")
    report = project.run_json("mutate", "my_f32_scale__scalar_u1", status=None)
    mutants = {
        (m["template"].removeprefix("templates/scale/"), m["line"], m["mutated_code"]): m
        for m in report["mutants"]
    }
    assert mutants["hand.c", 5, ";"]["status"] == "killed"
    assert mutants["limit.h", 3, "return (void) unused, count == 0;"]["status"] == "killed"
    declaration = "const struct { char bit : %d; } unused = {0};"
    assert mutants["limit.h", 2, declaration % 7]["status"] == "identical"
    assert mutants["limit.h", 2, declaration % 9]["status"] == "invalid"


def test_mutate_rejects_runs_that_verify_no_mutant(project):
    assert "within --budget 1e-06" in project.run_expecting_error(
        "mutate", KERNEL_NAME, "--budget", 1e-6
    )
    assert 'has the mutant "0"' in project.run_expecting_error("mutate", KERNEL_NAME, "--mutant", 0)
    assert "Try another --target" in project.run_expecting_error("mutate", "wasmsimd")
    project.edit(TEMPLATE, "mul_f32", "add_f32")
    assert project.run_expecting_error("mutate", KERNEL_NAME).startswith(
        f"{KERNEL_NAME} fails without a mutation"
    )
