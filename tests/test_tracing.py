"""Random traced expressions against numpy in float64, and families made by `ukgen new --from`."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ukgen import ops
from ukgen.model.elements import ELEMENTS
from ukgen.trace.capture import Parameter, capture_trace
from ukgen.trace.reference import evaluate_graph

# Each keeps moderate values moderate and smooth, so that one tolerance suits any composition.
SMOOTH_FORMS = [
    "({} + {})",
    "({} - {})",
    "np.tanh({} * {})",
    "({} / (1 + np.square({})))",
    "np.tanh({} * {} - 0.3)",
    "np.maximum({}, {})",
    "np.minimum({}, -{})",
    "np.clip({}, -1, abs({}))",
    "np.where(a < b, {}, {})",
    "np.where((a >= 0) & ~(b == 1) | (s > b), {}, {})",
    "np.sqrt(1 + abs({} + {}))",
    "np.exp(-abs({} - {}))",
    "np.log(1 + ({} - {}) ** 2)",
    "np.log1p(abs({} + {}))",
    "((1 + abs({} + {})) ** -1.5)",
    "((1 + abs({} + {})) ** 0.3)",
    "({} + {} + np.floor(a) - np.round(b))",
    "({} * (a > 0) + {} + np.ceil(b) - np.trunc(a))",
    "({} - (a + {}).mean(-1, keepdims=True))",
    "({} + np.tanh((b + {}).sum(-1, keepdims=True) / 64))",
    "({} + (a + {}).max(-1, keepdims=True))",
    "({} + (b - {}).min(-1)[..., None])",
    "({} / np.sqrt(1 + (a + {}).var(-1, keepdims=True)))",
]
SINGULAR_FORMS = [
    *("({} * {})", "({} / {})", "({} * {} + a)", "(np.sqrt({}) - {})", "(np.log({}) + {})"),
    *("(np.exp({}) * {})", "np.where({} < {}, a, b)", "np.where({} != {}, 1, s)"),
    *("(np.rint({}) / {})", "({} - (a * {}).sum(-1, keepdims=True))", "(np.log1p({}) / {})"),
]
SPECIAL_VALUES = [0.0, -0.0, 1, -1, 100, np.inf, -np.inf, np.nan, 1e-42, 3e38, -3e38, 1e-20]


def compose_expressions(forms):
    return st.recursive(
        st.sampled_from(["a", "b", "s", "(a * 0.7)"]),
        lambda terms: st.builds(str.format, st.sampled_from(forms), terms, terms),
        min_leaves=3,
        max_leaves=6,
    )


def define_function(expressions):
    return eval(f"lambda a, b, s: [{', '.join(f'a + b + {each}' for each in expressions)}]")


def draw_special(shape, seed):
    random = np.random.default_rng(seed)
    values = random.uniform(-3, 3, shape)
    is_special = random.random(shape) < np.linspace(0, 0.6, shape[0])[:, None] ** 2
    return np.where(is_special, random.choice(SPECIAL_VALUES, shape), values).astype(np.float32)


def compute_intervals(function, a, b, s):
    parameters = {name: Parameter(name, ELEMENTS["f32"], 2) for name in "ab"}
    trace = capture_trace(
        function, inspect.signature(function), parameters | {"s": Parameter("s", None)}
    )
    graph = trace.build_graph(range(len(trace.results)))
    return list(evaluate_graph(graph, {"a": a, "b": b, "s": s}, a.shape).values())


# Each example compiles a kernel, so it has several expressions.
@settings(max_examples=3)
@given(st.lists(compose_expressions(SMOOTH_FORMS), min_size=6, max_size=6, unique=True))
def test_fused_expressions_match_numpy_in_float64(expressions):
    function = define_function(expressions)
    fused = ops.fuse(function)
    for shape in [(3, 5), (40, 10), (2, 301)]:
        a, b = np.random.default_rng(shape).uniform(-3, 3, (2, *shape)).astype(np.float32)
        expected = function(a.astype(np.float64), b.astype(np.float64), np.float64(0.75))
        np.testing.assert_allclose(fused(a, b, 0.75), expected, 3e-5, 3e-5)


@settings(max_examples=2)
@given(st.lists(compose_expressions(SINGULAR_FORMS), min_size=6, max_size=6, unique=True))
def test_fused_expressions_stay_in_their_intervals_at_special_values(expressions):
    function, a, b = (
        define_function(expressions),
        draw_special((90, 9), 0),
        draw_special((90, 9), 1),
    )
    results = ops.fuse(function)(a, b, -0.5)
    for result, allowed in zip(results, compute_intervals(function, a, b, -0.5), strict=True):
        assert not allowed.mismatches(result).any()


@settings(max_examples=150)
@given(compose_expressions([*SMOOTH_FORMS, *SINGULAR_FORMS * 2]).filter(lambda e: "**" not in e))
def test_interval_contains_numpy_result_in_float32(expression):
    function, a, b = (
        define_function([expression]),
        draw_special((60, 4), 2),
        draw_special((60, 4), 3),
    )
    with np.errstate(all="ignore"):
        (result,) = function(a, b, np.float32(-0.5))
    (allowed,) = compute_intervals(function, a, b, -0.5)
    assert not allowed.mismatches(result.astype(np.float32)).any()


@settings(max_examples=50)
@given(compose_expressions(SMOOTH_FORMS))
def test_interval_rejects_a_small_error(expression):
    function = define_function([expression])
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 4, 16)).astype(np.float32)
    (exact,) = function(a.astype(np.float64), b.astype(np.float64), np.float64(0.75))
    (allowed,) = compute_intervals(function, a, b, 0.75)
    assert allowed.mismatches((exact + 1e-3).astype(np.float32)).all()


GATE = '''
import numpy as np
from ukgen import ops

@ops.fuse
def gate(data, rows, sharpness=2.0):
    """Gates "data": 100% of it."""
    weights = np.exp(sharpness * np.tanh(rows))
    total = weights.sum(axis=-1)
    return data * weights / total[..., None], total
'''


@pytest.mark.parametrize("target", ["host", "armv7"])
def test_new_family_from_function_passes_verification(project, target):
    project.write("model.py", GATE)
    project.ukgen("new", "gate", "--from", "model.py:gate")
    isas = {k["isa"] for k in project.run_json("list") if k["family"] == "gate"}
    assert isas >= {"scalar", "sse2", "avx2", "avx512", "neon", "wasmsimd", "sve", "rvv"}
    pattern = "f16_gate__sse2" if target == "host" else "gate"
    results = project.verify(pattern, "--target", target)
    assert {each["status"] for each in results.values()} - {"skipped"} == {"passed"}
    if target == "host":
        data, rows = np.random.default_rng(0).uniform(-2, 2, (2, 3, 5, 40)).astype(np.float32)
        weights = np.exp(0.5 * np.tanh(rows))
        gated, total = ops.load(project.path).gate(data, rows, sharpness=0.5)
        np.testing.assert_allclose(total, weights.sum(-1), 1e-5)
        np.testing.assert_allclose(gated, data * weights / total[..., None], 1e-5)


def test_new_family_reports_unsupported_call_and_writes_nothing(project):
    before = project.read_files("specs")
    project.write("model.py", "import numpy as np\n\ndef wave(x):\n    return np.sin(x)\n")
    for origin, message in [
        ("model.py:wave", "model.py:4: TypeError: numpy.sin is not supported"),
        ("model.py:other", "needs a function other()"),
        ("missing.py:wave", "missing.py is not a Python file"),
        ("model.py", "FILE.py:FUNCTION"),
    ]:
        assert message in project.run_expecting_error("new", "wave", "--from", origin)
    assert project.read_files("specs") == before
