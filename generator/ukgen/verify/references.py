"""A family's numpy reference, with its exceptions reported at the author's line."""

from typing import Any

import numpy as np

from ukgen.model.errors import UkgenError
from ukgen.user_code import UserModule


class Reference(UserModule):
    def call(self, function: str, *arguments: object) -> Any:
        callee = self.get_function(function)
        with self.translate_exceptions(function), np.errstate(all="ignore"):
            return callee(*arguments)

    def make_error(self, message: str, function: str = "reference") -> UkgenError:
        return super().make_error(message, function)
