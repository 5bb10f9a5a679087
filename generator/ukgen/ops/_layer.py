"""What the layers with packed weights share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ukgen.ops._built_in import _Operator
from ukgen.runtime import arrays, options
from ukgen.runtime.arrays import Array, Tensorlike
from ukgen.runtime.function import Function
from ukgen.runtime.library import load_built_in_project
from ukgen.runtime.plan import Plan


class LayerFunction(Function):
    """Packs its weights at once. `run` takes x, out, residual and threads."""

    def __init__(
        self, name: str, weights: Tensorlike, bias: Tensorlike | None, weight_scales: ArrayLike | None,
        **settings: Any,
    ) -> None:  # fmt: skip
        given = {key: options.to_builtin(value) for key, value in settings.items()}
        self._is_quantized = arrays.to_array("weights", weights).dtype == np.int8
        if self._is_quantized and options.convert_activation(given.get("activation")) > 1:
            raise ValueError(
                f"activation must be None or 'relu' for int8 weights, not {given['activation']!r}"
            )
        given |= {"weights": weights, "bias": bias, "weight_scales": weight_scales}
        super().__init__(
            load_built_in_project().find_variants(name), (), given, {"input": "x", "output": "out"}
        )
        self.pack_weights()

    def plan_call(self, *arguments: Any) -> Plan | None:
        if self._is_quantized and arguments[2] is not None:
            raise ValueError("residual must be None for int8 weights")
        return super().plan_call(*arguments)


class Layer(_Operator):
    """An operator with packed weights and a fused epilogue. Threads may share it."""

    def __call__(
        self,
        x: Tensorlike,
        residual: Tensorlike | None = None,
        *,
        out: Tensorlike | None = None,
        threads: int = 1,
    ) -> Array:
        """Applies the layer to `x`. Returns `out` if it is given, or else a new array.

        Args:
            residual: For float layers, an array of the output's shape to add after the activation.
        """
        return self._function.run(x, out, residual, threads)  # type: ignore[no-any-return]

    def kernel_name(self, x: Tensorlike) -> str | None:
        """The kernel that runs on a dense array like `x`; None if `x` is empty."""
        return self._function.get_kernel_name(x, None, None, 1)

    def _pack_weights(self, **arguments: Any) -> None:
        """Sets `_function`."""
        raise NotImplementedError

    def _unpack_weights(self) -> dict[str, Any]:
        """The arguments with which `_pack_weights` gives the same layer."""
        return self._function.unpack_weights()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_operator_options": self._unpack_weights()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._pack_weights(**state.pop("_operator_options"))
        vars(self).update(state)
