"""Compiles a numpy function into one kernel."""

import annotationlib
import functools
import inspect
import numbers
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ukgen.model.operators import MAX_OPERANDS, MAX_TENSORS
from ukgen.runtime import arrays, options
from ukgen.runtime.arrays import Array
from ukgen.runtime.elementwise import ElementwiseFunction
from ukgen.runtime.function import MAX_PLANS
from ukgen.runtime.traced import load_graph
from ukgen.trace.capture import Parameter, Trace, capture_trace, unwrap_function
from ukgen.trace.guards import compile_guard
from ukgen.trace.tracer import TYPES_BY_DTYPE_NAME, Tracer

# An argument of these types is passed to the function as it is, so each value has its own trace.
_STATIC_TYPES = frozenset({type(None), bool, str})
_CALL_OPTIONS = {"out": None, "threads": 1}

# It takes the function's arguments in order, then `out` and `threads`.
type _Call = Callable[..., Any]


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, of arrays and scalars, as one kernel for this CPU. Also a decorator.

    The result takes the same arguments, and `out` and `threads`. Its first call for each
    combination of dtypes traces `function`, compiles it, and verifies the kernel. The kernel is
    cached on disk.
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {type(function).__name__}")
    function = unwrap_function(function)
    signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    for name in _CALL_OPTIONS.keys() & signature.parameters.keys():
        if signature.parameters[name].default is inspect.Parameter.empty:
            raise TypeError(f"a fused function has its own option {name}. Rename that parameter")
    parameters = signature.parameters.values()
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
        fused = _fuse_variadic(function)
    else:
        fused = _FusedFunction(function, signature).call
    functools.update_wrapper(fused, function, updated=())
    del vars(fused)["__wrapped__"]  # inspect.signature would omit `out` and `threads`.
    vars(fused)["traced_function"] = function
    return fused


def _fuse_variadic(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache
    def specialize(count: int, *keywords: str) -> _Call:
        def call_flattened(*values: Any) -> Any:
            return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

        names = [*(f"args_{index}" for index in range(count)), *keywords]
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
        return _FusedFunction(call_flattened, inspect.Signature(parameters), function).call

    def call(*arguments: Any, out: Any = None, threads: int = 1, **keywords: Any) -> Any:
        specialized = specialize(len(arguments), *keywords)
        return specialized(*arguments, *keywords.values(), out=out, threads=threads)

    return call


class _FusedFunction:
    """`call` looks up what to run by its arguments' types, dtypes and shapes."""

    def __init__(
        self, function: Callable[..., Any], signature: inspect.Signature, guarded: object = None
    ) -> None:
        self._function, self._signature, self._guarded = function, signature, guarded or function
        self._name = getattr(self._guarded, "__name__", "function")
        self._names = [name for name in signature.parameters if name not in _CALL_OPTIONS]
        self._traces: dict[tuple[object, ...], _TracedCall] = {}
        self._calls: dict[object, _Call] = {}
        self._lock = threading.RLock()
        self._scope: dict[str, Any] = {
            "_ukgen_calls": self._calls,
            "_ukgen_is_current": lambda: False,
            "_ukgen_find_call": self._find_call,
            "_ukgen_type": type,
            "_ukgen_array": np.ndarray,
            "_ukgen_static": _STATIC_TYPES,
        }
        self.call = self._define_call()

    def _define_call(self) -> _Call:
        """A function with real parameters, which CPython binds faster than Python code could."""
        declared = [self._signature.parameters[name] for name in self._names]
        defaults = [each.default for each in declared if each.default is not each.empty]
        positional = [each for each in declared if each.kind != each.KEYWORD_ONLY]
        keywords = [each for each in declared if each.kind == each.KEYWORD_ONLY]
        header = [*(p.name for p in positional), "*", *(p.name for p in keywords), *_CALL_OPTIONS]
        key = "".join(
            f"({name}.dtype, {name}.shape) if _ukgen_type({name}) is _ukgen_array "
            f"else {name} if _ukgen_type({name}) in _ukgen_static else _ukgen_type({name}), "
            for name in self._names
        )
        arguments = "".join(f"{name}, " for name in self._names)
        source = (
            f"def call({', '.join(header)}):\n"
            f"  _ukgen_key = ({key})\n"
            "  try: _ukgen_call = _ukgen_calls[_ukgen_key] if _ukgen_is_current() else None\n"
            "  except Exception: _ukgen_call = None\n"
            f"  if _ukgen_call is None: _ukgen_call = _ukgen_find_call(_ukgen_key, ({arguments}))\n"
            f"  return _ukgen_call({arguments}out, threads)\n"
        )
        exec(compile(source, "<ukgen fused>", "exec"), self._scope)
        call: Any = self._scope["call"]
        keyword_defaults = {p.name: p.default for p in keywords if p.default is not p.empty}
        call.__defaults__ = tuple(defaults[: len(defaults) - len(keyword_defaults)])
        call.__kwdefaults__ = keyword_defaults | _CALL_OPTIONS
        return call  # type: ignore[no-any-return]

    def _find_call(self, key: object, values: Sequence[Any]) -> _Call:
        if any(isinstance(each, Tracer) for each in values):
            return self._call_inline
        if not all(type(each) is np.ndarray or _is_scalar_or_static(each) for each in values):
            return self._call_with_arrays
        with self._lock:
            try:
                is_current = self._scope["_ukgen_is_current"]()
            except Exception:  # A deleted variable, or a comparison of arrays.
                is_current = False
            if not is_current:
                self._traces.clear()
            if not is_current or len(self._calls) >= MAX_PLANS:
                self._calls.clear()
            call = self._calls[key] = self._specialize(dict(zip(self._names, values, strict=True)))
            return call

    def _call_original(self, values: Sequence[Any]) -> Any:
        named = dict(zip(self._names, values, strict=True))
        bound = inspect.BoundArguments(self._signature, named)
        return self._function(*bound.args, **bound.kwargs)

    def _call_inline(self, *arguments: Any) -> Any:
        *values, out, _ = arguments
        if out is not None:
            raise TypeError(f"in a traced function, {self._name}() takes no out")
        return self._call_original(values)

    def _call_with_arrays(self, *arguments: Any) -> Any:
        *values, out, threads = arguments
        converted = [
            value if _is_scalar_or_static(value) else arrays.to_array(name, value)
            for name, value in zip(self._names, values, strict=True)
        ]
        key = tuple(
            (v.dtype, v.shape) if type(v) is np.ndarray else v if type(v) in _STATIC_TYPES else type(v)
            for v in converted
        )  # fmt: skip
        return self._find_call(key, converted)(*converted, out, threads)

    def _specialize(self, values: Mapping[str, Any]) -> _Call:
        given = {name: each for name, each in values.items() if type(each) is np.ndarray}
        if not given:
            raise TypeError(f"{self._name}() needs at least one array argument")
        traced = self._get_trace(values, ())
        if traced.is_rowwise:
            # A kernel sees every array at the row's length, but numpy reduces each at its own.
            narrow = [name for name, each in given.items() if each.shape[-1:] in ((), (1,))]
            if 0 < len(narrow) < len(given):
                traced = self._get_trace(values, narrow)
            if any(each.shape[-1:] == (0,) for each in given.values()):
                return functools.partial(self._call_numpy, traced.trace)
        return traced.get_call([getattr(each, "shape", ()) for each in values.values()])

    def _get_trace(self, values: Mapping[str, Any], narrow: Sequence[str]) -> _TracedCall:
        parameters: dict[str, Parameter | str | bool | None] = {}
        for position, (name, value) in enumerate(values.items()):
            # The kernel's names are by position, so that equal functions share a cache entry.
            if type(value) is np.ndarray:
                dtype = options.check_dtype(name, value.dtype, list(TYPES_BY_DTYPE_NAME))
                element = TYPES_BY_DTYPE_NAME[dtype]
                parameters[name] = Parameter(f"x{position}", element, value.ndim, name in narrow)
            else:
                is_static = type(value) in _STATIC_TYPES
                parameters[name] = value if is_static else Parameter(f"x{position}", None)
        if (key := tuple(parameters.values())) not in self._traces:
            trace = capture_trace(self._function, self._signature, parameters)
            self._traces[key] = _TracedCall(trace, self._names, self._name)
            # After the trace, so that the function's own side effects do not count as changes.
            self._scope["_ukgen_is_current"] = compile_guard(self._guarded)
        return self._traces[key]

    def _call_numpy(self, trace: Trace, *arguments: Any) -> Any:
        """For rows without elements, which no kernel takes."""
        *values, out, _ = arguments
        with warnings.catch_warnings(action="ignore"):
            returned = self._call_original(
                [each.astype(np.float32) if type(each) is np.ndarray else each for each in values]
            )
        results = [
            np.asarray(each, trace.get_result_type(traced).dtype())
            for each, traced in zip(
                returned if trace.is_sequence else [returned], trace.results, strict=True
            )
        ]
        return _store_results(trace, results, out)


class _TracedCall:
    """One trace, and the kernels for it."""

    def __init__(self, trace: Trace, names: Sequence[str], function_name: str) -> None:
        self.trace, self._names, self._function_name = trace, names, function_name
        self.is_rowwise = trace.build_graph(range(len(trace.results))).is_rowwise
        self._calls: dict[tuple[int, ...], _Call] = {}

    def get_call(self, shapes: Sequence[tuple[int, ...]]) -> _Call:
        """Results share a kernel if the arrays that they depend on broadcast to the same shape."""
        groups: dict[object, list[int]] = {}
        for index, result in enumerate(self.trace.results):
            sources = [shapes[_get_position(name)] for name in result.metadata.sources]
            try:
                key: object = np.broadcast_shapes(*sources) if len(self.trace.results) > 1 else ()
            except ValueError:  # The kernel's call reports it, with the arguments' names.
                key = index
            groups.setdefault(key, []).append(index)
        calls = {tuple(group): self._get_group_call(tuple(group)) for group in groups.values()}
        if len(calls) == 1:
            return calls.popitem()[1]

        def call_groups(*arguments: Any) -> Any:
            *values, out, threads = arguments
            results: dict[int, Array] = {}
            for group, call in calls.items():
                results.update(zip(group, call(*values, None, threads), strict=True))
            return _store_results(self.trace, [results[i] for i in sorted(results)], out)

        return call_groups

    def _get_group_call(self, indices: tuple[int, ...]) -> _Call:
        if indices in self._calls:
            return self._calls[indices]
        trace, graph = self.trace, self.trace.build_graph(indices)
        array_count = len(graph.inputs) + len(graph.outputs)
        if array_count > MAX_TENSORS or array_count + len(graph.scalars) > MAX_OPERANDS:
            raise ValueError(
                f"{self._function_name}() has {array_count} arrays and results, and "
                f"{len(graph.scalars)} scalars; the limits are {MAX_TENSORS}, and {MAX_OPERANDS} in all"
            )
        operands = [*(each.name for each in graph.inputs), *graph.scalars]
        labels = {name: self._names[_get_position(name)] for name in operands}
        for position, output in enumerate(graph.outputs):
            labels[output.name] = f"out[{position}]" if trace.is_sequence else "out"
        function = ElementwiseFunction([load_graph(graph)], labels=labels)
        parameters = "".join(f"x{position}, " for position in range(len(self._names)))
        outputs = "*split_out(out)" if trace.is_sequence else "out"
        comma = "," * (trace.is_sequence and len(indices) == 1)
        source = f"lambda {parameters}out, threads: (run({', '.join(operands)}, {outputs}, threads){comma})"
        scope = {"run": function.run, "split_out": functools.partial(_split_out, len(indices))}
        self._calls[indices] = eval(source, scope)
        return self._calls[indices]


def _get_position(graph_name: str) -> int:
    return int(graph_name.removeprefix("x"))


def _is_scalar_or_static(value: object) -> bool:
    if isinstance(value, np.generic):
        return bool(np.can_cast(value.dtype, np.longdouble))
    return isinstance(value, numbers.Real) or type(value) in _STATIC_TYPES


def _split_out(count: int, out: Any) -> Sequence[Any]:
    if out is None:
        return (None,) * count
    if not isinstance(out, tuple | list) or len(out) != count:
        raise TypeError(f"out must be a tuple of {count} arrays, one for each result")
    return out


def _store_results(trace: Trace, results: list[Array], out: Any) -> Any:
    outputs = _split_out(len(results), out) if trace.is_sequence else [out]
    labels = [f"out[{index}]" if trace.is_sequence else "out" for index in range(len(results))]
    for label, output, result in zip(labels, outputs, results, strict=True):
        if output is None:
            continue
        if not isinstance(output, np.ndarray):
            raise TypeError(f"{label} must be a numpy array, not {type(output).__name__}")
        options.check_dtype(label, output.dtype, [result.dtype.name])
        if output.shape != result.shape or not output.flags.writeable:
            raise ValueError(f"{label} must be writable and have shape {result.shape}")
    arrays.check_disjoint(dict(zip(labels, outputs, strict=True)))
    for index, output in enumerate(outputs):
        if output is not None:
            np.copyto(output, results[index])
            results[index] = output
    return tuple(results) if trace.is_sequence else results[0]
