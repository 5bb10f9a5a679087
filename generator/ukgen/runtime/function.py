"""A numpy function over the variants of an operator, with a plan for each layout of its arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ukgen.runtime import arrays, library, options
from ukgen.runtime.arrays import Array
from ukgen.runtime.attributes import Scalars, convert_attributes
from ukgen.runtime.foreign import is_foreign_array, view_foreign_array
from ukgen.runtime.library import CompiledVariant
from ukgen.runtime.options import Options
from ukgen.runtime.plan import Plan, PlanBuilder

MAX_PLANS = 1024


def find_tracer(inputs: Sequence[Any]) -> Callable[[str, tuple[Any, ...], Options], Any] | None:
    """If an input is a traced value, its method that records a call in place of running it."""
    return next(
        (each.__ukgen_function__ for each in inputs if hasattr(type(each), "__ukgen_function__")),
        None,
    )


class Function:
    """`run(*tensors, threads, *options)` is C, and calls back here only when it has no plan."""

    def __init__(
        self,
        variants: Sequence[CompiledVariant],
        option_names: Sequence[str] = (),
        fixed_options: Options | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """The variants have the same tensors. `labels` renames those in errors."""
        self._variants, self._option_names = variants, option_names
        self._name = variants[0].model.function
        operator = self._variants[0].operator
        self._tensors = operator.tensors
        self._labels = [(labels or {}).get(each.name, each.name) for each in self._tensors]
        self._array_options = {each.name for each in operator.attributes if each.shape}
        self._weights = [
            each.name for each in operator.attributes if each.shape and not each.is_optional
        ]
        self._fixed_options = dict(fixed_options or {})
        self._packed: tuple[CompiledVariant, Any] | None = None
        self._plans: dict[bytes, Plan | None] = {}  # C reads it, so it is a plain dict.
        self.run: Callable[..., Any] = library.create_c_function(
            (self._plans, self._store_plan, self._call_without_plan, len(self._tensors))
        )

    def get_kernel_name(self, *arguments: Any) -> str | None:
        """For dense arrays like these. None if there is no work."""
        plan = self.plan_call(*self._copy_tensors(arguments), *arguments[len(self._tensors) :])
        return plan.variant.get_kernel_name(plan.handle) if plan and plan.handle else None

    def pack_weights(self) -> None:
        """Creates the operator once, and then keeps no reference to the caller's arrays."""
        fixed = self._fixed_options
        variant = self._select_variant({}, fixed)
        self._packed = (
            variant,
            self._create_operator(variant, fixed, Scalars(variant.operator, fixed)),
        )
        for name in self._array_options:
            if fixed[name] is not None:
                array = arrays.to_array(name, fixed[name])
                # A broadcast view has the shape and dtype of the weights, without their memory.
                fixed[name] = (
                    np.broadcast_to(array.dtype.type(0), array.shape)
                    if name in self._weights
                    else array.copy()
                )

    def unpack_weights(self) -> dict[str, Any]:
        """The options that `pack_weights` had."""
        assert self._packed
        variant, handle = self._packed
        # C writes the required arrays one after another.
        originals = [self._fixed_options[name] for name in self._weights]
        memory = np.empty(sum(each.nbytes for each in originals), np.uint8)
        variant.get_function("copy_weights")(handle, variant.convert_argument(memory))
        parts = np.split(memory, np.cumsum([each.nbytes for each in originals[:-1]], dtype=int))
        return self._fixed_options | {
            name: part.view(original.dtype.newbyteorder("=")).reshape(original.shape)
            for name, original, part in zip(self._weights, originals, parts, strict=True)
        }

    def plan_call(self, *arguments: Any) -> Plan | None:
        """Validates the call, and reshapes an operator for it. None if the arrays must be copied first."""
        tensors = {
            index: each
            for index, (tensor, each) in enumerate(zip(self._tensors, arguments, strict=False))
            if each is not None or not (tensor.role == "out" or tensor.is_optional)
        }
        if not self._can_address(tensors):
            return None
        threads = options.to_builtin(arguments[len(self._tensors)])
        thread_count = options.check_integer("threads", threads, 1, library.MAX_THREADS)
        return self._build_plan(tensors, self._read_options(arguments), thread_count)

    def _can_address(self, tensors: Mapping[int, Any]) -> bool:
        return all(type(each) is np.ndarray for each in tensors.values())

    def _read_options(self, arguments: Sequence[Any]) -> Options:
        return self._fixed_options | {
            name: value if name in self._array_options else options.to_builtin(value)
            for name, value in zip(
                self._option_names, arguments[len(self._tensors) + 1 :], strict=True
            )
            if value is not ...
        }

    def _build_plan(
        self, tensors: Mapping[int, Any], given: Options, thread_count: int
    ) -> Plan | None:
        variant = self._select_variant(tensors, given)
        for name in given.keys() - {*variant.operator.option_names, "dtype", "datatype"}:
            raise TypeError(
                f"for the datatype {variant.model.datatype}, {self._name}() has no {name}"
            )
        scalars = Scalars(variant.operator, given)
        builder = PlanBuilder(variant, tensors, self._labels, scalars)
        if not builder.read_layouts():
            return None
        referents = given, [each.dtype for each in tensors.values()]
        return builder.build_plan(
            self._create_operator(variant, given, scalars), thread_count, referents
        )

    def _store_plan(self, key: bytes | None, *arguments: Any) -> Plan | None:
        plan = self.plan_call(*arguments)
        # The key has the values of an array option, but not its dtype.
        if key is not None and self._array_options.isdisjoint(self._option_names):
            if len(self._plans) >= MAX_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return plan

    def _select_variant(self, tensors: Mapping[int, Array], given: Options) -> CompiledVariant:
        """Each dtype narrows the variants, and an error names the first that leaves none."""
        dtypes = [
            (name, name, arrays.to_array(name, given.get(name)).dtype) for name in self._weights
        ]
        if "dtype" in given and "dtype" not in self._variants[0].operator.option_names:
            dtypes.append(
                ("dtype", next(t.name for t in self._tensors if t.role != "in"), given["dtype"])
            )
        dtypes += [
            (self._labels[i], self._tensors[i].name, each.dtype) for i, each in tensors.items()
        ]
        variants = self._variants
        for label, key, dtype in dtypes:
            name = options.check_dtype(label, dtype, [each.model.dtypes[key] for each in variants])
            variants = [each for each in variants if each.model.dtypes[key] == name]
        matches = [
            each for each in variants if given.get("datatype") in (None, each.model.datatype)
        ]
        if len(matches) != 1:
            choices = " or ".join(repr(each.model.datatype) for each in variants)
            raise TypeError(f"for these arrays, {self._name}() needs datatype={choices}")
        return matches[0]

    def _create_operator(self, variant: CompiledVariant, given: Options, scalars: Scalars) -> Any:
        if self._packed:
            return variant.create_operator("clone", self._packed[1])
        operator = variant.operator
        attributes = convert_attributes(operator, variant.model, given, scalars)
        if not (handle := variant.create_operator(f"create_{operator.name}", *attributes)):
            raise ValueError(operator.errors.get("create", f"{self._name}() rejects its options"))
        return handle

    def _copy_tensors(self, arguments: Sequence[Any]) -> list[Array | None]:
        return [
            value if tensor.is_scalar else arrays.to_dense_array(label, value, tensor)
            for tensor, label, value in zip(self._tensors, self._labels, arguments, strict=False)
        ]

    def _call_without_plan(self, *arguments: Any) -> Any:
        pairs = list(zip(self._tensors, self._labels, arguments, strict=False))
        inputs = [each for tensor, _, each in pairs if tensor.role == "in"]
        if record_call := find_tracer(inputs):
            given = dict(zip(self._option_names, arguments[len(pairs) + 1 :], strict=True))
            given |= {
                label: each for t, label, each in pairs if t.role != "in" and each is not None
            }
            return record_call(self._name, tuple(inputs), given)
        views = [
            view_foreign_array(label, each) if is_foreign_array(each) else each
            for _, label, each in pairs
        ]
        if all(view is each for view, each in zip(views, arguments, strict=False)):
            return self._call_with_copies(list(arguments))
        returned = self.run(*views, *arguments[len(pairs) :])
        outputs = [each for tensor, _, each in pairs if tensor.role != "in"]
        if len(outputs) == 1:
            return returned if outputs[0] is None else outputs[0]
        return tuple(
            result if each is None else each for each, result in zip(outputs, returned, strict=True)
        )

    def _call_with_copies(self, arguments: list[Any]) -> Any:
        return self._run_copies(self._copy_tensors(arguments), arguments)

    def _run_copies(self, copies: Sequence[Any], arguments: Sequence[Any]) -> Any:
        outputs = {
            self._labels[i]: arguments[i]
            for i, each in enumerate(self._tensors)
            if each.role != "in"
        }
        arrays.check_disjoint(outputs)
        return self._store_results(self.run(*copies, *arguments[len(self._tensors) :]), arguments)

    def _store_results(self, returned: Any, arguments: Sequence[Any]) -> Any:
        """Copies results into the outputs that the caller gave."""
        outputs = [
            each for t, each in zip(self._tensors, arguments, strict=False) if t.role != "in"
        ]
        results = list(returned) if len(outputs) > 1 else [returned]
        for index, output in enumerate(outputs):
            if output is not None:
                results[index] = self._copy_result(results[index], output)
        return tuple(results) if len(results) > 1 else results[0]

    @staticmethod
    def _copy_result(result: Array, output: Array) -> Array:
        return arrays.copy_array(result, output)
