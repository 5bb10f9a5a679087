"""Expressions have one value in Python, after substitution, and in compiled C."""

import itertools
import math
import pickle
import random
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, WorkingDirectory
from ukgen.model.c_operand import make_variable
from ukgen.model.elements import ELEMENTS
from ukgen.model.errors import SourceLocation, UkgenError
from ukgen.model.expression import Expression

LOCATION = SourceLocation("spec", 1)
INTEGERS = {
    "u": ("u64", [0, 1, 7, 2**32, 2**53 + 1, 2**63, 2**64 - 1]),
    "s": ("s64", [0, -1, 3, -7, -(2**63), 2**63 - 1]),
    "i": ("s32", [0, 1, -1, 5, -6, -(2**31), 2**31 - 1]),
    "b": ("u8", [0, 1, 2, 9, 255]),
}
FLOATS = {
    "h": ("f16", [0.0, -1.5, 2.0**-24, 65504.0, math.inf, math.nan]),
    "f": ("f32", [0.0, 0.5, -7.0, 2.0**53, 2.0**64, -math.inf]),
    "d": ("f64", [0.1, -0.3, 1.0, 1e300, 5e-324, 65519.9, 65520.0, -(2.0**63), math.nan]),
}
INTEGER_LEAVES = [*INTEGERS, *INTEGERS, "0", "1", "2", "-3", "16", str(2**31 - 1), str(2**64 + 5)]
ARITHMETIC = ["({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "(-{})"]
ARITHMETIC += ["ceil_div({}, {})", "round_up({}, {})"]
SELECTIONS = ["min({}, {})", "max({}, {})", "({} and {})", "({} or {})", "({} if {} else {})"]
COMPARISONS = [f"({{}} {symbol} {{}})" for symbol in ("<", "<=", "==", "!=", ">", ">=")]
COMPARISONS += ["(not {})", "({} < {} <= {})"]


def parse(text):
    return Expression.parse(text, LOCATION)


def evaluate(expression, values):
    """The value, or None where the expression has none."""
    try:
        return expression(values)
    except UkgenError:
        return None


def generate_text(generator, is_float, depth):
    """An expression whose value is always a float, or always an integer."""
    if depth == 0:
        return generator.choice([*FLOATS, "0.1", "-2.5", "inf"] if is_float else INTEGER_LEAVES)
    if is_float:
        pattern = generator.choice([*ARITHMETIC, "({} / {})", *SELECTIONS[:2]])
        is_mixed = pattern.count("{}") == 2 and pattern not in SELECTIONS
        kinds = generator.sample([True, generator.random() < 0.5], 2) if is_mixed else [True] * 2
        kinds = [False] * 2 if pattern == "({} / {})" and generator.random() < 0.5 else kinds
    else:
        pattern = generator.choice([*ARITHMETIC, *ARITHMETIC, *SELECTIONS, *COMPARISONS])
        kinds = [pattern in COMPARISONS and generator.random() < 0.4 for _ in range(3)]
    return pattern.format(*(generate_text(generator, k, generator.randrange(depth)) for k in kinds))


def format_c_argument(type_name, value):
    if type_name == "f16":
        return str(struct.unpack("H", struct.pack("e", value))[0])
    if isinstance(value, float):
        return value.hex().replace("inf", "INFINITY").replace("nan", "NAN")
    return f"({ELEMENTS[type_name].c}) {value % 2**64}u"


def run_c(directory, source):
    directory.write("main.c", source)
    checks = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
    directory.run("cc", "-std=c11", "-w", *checks, f"-I{ROOT}/templates/common", "main.c")
    return directory.run("./a.out").stdout.splitlines()


def check_against_c(directory, expressions, cases):
    """Compares each expression's truth, whether it is defined, and its value, for every case."""
    types = {name: ELEMENTS[type_name] for name, (type_name, _) in (INTEGERS | FLOATS).items()}
    variables = {name: make_variable(name, element) for name, element in types.items()}
    parameters = ", ".join(f"{element.c} {name}" for name, element in types.items())
    lines = ['#include <math.h>\n#include <stdio.h>\n#include "expression.h"']
    lines.append(f"static void run({parameters}) {{ bool uk_undefined;")
    for expression in expressions:
        truth, falsity = (
            each.format_c_condition(variables)
            for each in (expression, parse("not x").bind({"x": expression}))
        )
        value = expression.format_c_value(variables)
        code, cast = ("a", "double") if value.type == "double" else ("llu", "unsigned long long")
        lines.append(f"{{ const int is_true = {truth}, is_false = {falsity};")
        lines.append(f'printf("%d %d %{code}\\n", is_true, is_false, ({cast}) {value.text}); }}')
    lines.append("}\nint main(void) {")
    for case in cases:
        arguments = (format_c_argument(types[name].name, case[name]) for name in types)
        lines.append(f"run({', '.join(arguments)});")
    output = run_c(directory, "\n".join([*lines, "}"]))
    defined_count = 0
    for (case, expression), line in zip(itertools.product(cases, expressions), output, strict=True):
        is_true, is_false, printed = line.split()
        expected, context = evaluate(expression, case), f"{expression.text} with {case}: {line}"
        if expected is None:
            assert (is_true, is_false) == ("0", "0"), context
            continue
        defined_count += 1
        assert (int(is_true), int(is_false)) == (bool(expected), not expected), context
        if isinstance(expected, float):
            actual = float.fromhex(printed)
            assert actual == expected or (math.isnan(actual) and math.isnan(expected)), context
        else:
            assert int(printed) == expected % 2**64, context
    return defined_count / len(output)


def generate_cases(generator, count):
    choices = {name: values for name, (_, values) in (INTEGERS | FLOATS).items()}
    return [{k: generator.choice(v) for k, v in choices.items()} for _ in range(count)]


def test_random_expressions_agree_with_compiled_c(tmp_path):
    generator = random.Random(0)
    expressions = []
    while len(expressions) < 700:
        text = generate_text(generator, generator.random() < 0.3, generator.randint(1, 4))
        expression = parse(text) if len(text) <= 400 else None
        if expression and expression.names:
            expressions.append(expression)
    for name, type_name in itertools.product(("d", "u", "i / 3"), ("f16", "f32", "f64")):
        expressions.append(parse(name).round_to(ELEMENTS[type_name]))
    cases = generate_cases(generator, 60)
    assert 0.7 < check_against_c(WorkingDirectory(tmp_path), expressions, cases) < 1


def build_chain(step, first, length):
    expression = parse(first)
    for _ in range(length):
        expression = parse(step).bind({"x": expression})
    return expression


def test_nesting_and_substitution_do_not_grow_exponentially(tmp_path):
    # As trees, these have from 2**30 to 3**60 nodes. In the last, the division is not always reached.
    expressions = [
        parse("min(" * 30 + "i" + ", 9)" * 30),
        parse("round_up(i, " * 30 + "b" + ")" * 30).bind({"i": 5}),
        build_chain("x + x", "i", 60),
        build_chain("max(x, b) - min(x, 3) + x % 2", "i", 60),
        build_chain("(x + x % 7) % 1000 if b else 3", "i // b", 60),
    ]
    variables = {name: make_variable(name, ELEMENTS[each[0]]) for name, each in INTEGERS.items()}
    assert max(len(each.format_c_condition(variables)) for each in expressions) < 100_000
    assert expressions[2]({"i": 3}) == expressions[2].bind({"i": 3}).constant == 3 << 60
    assert expressions[2] == build_chain("x + x", "i", 60)
    check_against_c(WorkingDirectory(tmp_path), expressions, generate_cases(random.Random(0), 20))


def test_expressions_of_the_vector_length_need_no_header(tmp_path):
    texts = ["n // 4", "(n - 40) // 16", "(20 - n) % 7", "n - 64 < 0", "min(n - 32, 8)", "n // 2.5"]
    texts += ["ceil_div(3 - n, 8)", "64 // (n // 16)", "n > 16 and n", "round_up(n, 48)"]
    expressions = [*map(parse, texts), build_chain("(x + x) % 1000", "n", 60)]
    expressions = [each.bind({"n": parse("vector_bytes")}) for each in expressions]
    calls = "".join(
        f'printf("%g\\n", (double) {each.to_c({"vector_bytes": "length"})});\n'
        for each in expressions
    )
    output = run_c(
        WorkingDirectory(tmp_path),
        "#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\n"
        f"int main(void) {{ for (size_t length = 16; length <= 256; length *= 4) {{ {calls} }} }}",
    )
    expected = [each({"vector_bytes": length}) for length in (16, 64, 256) for each in expressions]
    assert list(map(float, output)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1 // 2", -1),
        ("-1 % 4", 3),
        ("5 % -4", -3),
        ("ceil_div(-3, 2)", -1),
        ("round_up(-5, 4)", -4),
        ("2 and 5", 5),
        ("3 or 5", 1),
        ("0 or 5", 5),
        ("0 and 1 // 0", 0),
        ("7.5 // 2", 3),
        ("1 // 0", None),
        ("4294967296 * 4294967296", None),
    ],
)
def test_documented_values(text, expected):
    assert evaluate(parse(text), {}) == expected


@given(st.randoms(use_true_random=True), st.booleans())
def test_partial_substitution_preserves_the_value(generator, is_float):
    expression = parse(generate_text(generator, is_float, 3))
    [case] = generate_cases(generator, 1)
    # Folding may raise in a branch that the remaining names would have skipped.
    known = {name: case[name] for name in generator.sample(sorted(case), 3)}
    expected = evaluate(expression, case)
    try:
        bound = expression.bind(known)
    except UkgenError as error:
        assert "by zero" in str(error) or "64 bits" in str(error)
    else:
        assert repr(evaluate(bound, case)) == repr(expected)


def test_evaluated_expression_survives_pickling():
    expression = parse("min(count, 3) + 1")
    assert expression({"count": 7}) == 4
    restored = pickle.loads(pickle.dumps(expression))
    assert (restored, restored({"count": 1})) == (expression, 2)


TOKENS = ["count", "T", "f32", "'a'", "0", "1e999", "null", "[]", "**", "+", "//", "(", ")", ","]
TOKENS += [".", "if", "else", "min(", "sizeof(", "lambda:", "\0", "é", "1j", "~", "in"]


@settings(max_examples=500)
@given(st.text(max_size=20) | st.lists(st.sampled_from(TOKENS), max_size=6).map(" ".join))
def test_arbitrary_text_gives_a_value_or_a_located_error(text):
    try:
        value = parse(text)({"count": 7, "T": ELEMENTS["f32"]})
    except UkgenError as error:
        assert str(error).startswith(('spec:1: cannot read "', 'spec:1: in "'))
    else:
        assert isinstance(value, int | float | str) or value in ELEMENTS.values()
