"""Adds ukgen's options to pytest. It loads in every pytest run, so it imports only pytest."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ukgen")
    group.addoption(
        "--ukgen-target",
        action="append",
        default=[],
        help="Run the generated sweeps on this target, or on all. The default is host.",
    )
    group.addoption("--ukgen-seed", type=int, help="The seed of the generated sweeps' data.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if parametrize := getattr(metafunc.function, "ukgen_parametrize", None):
        parametrize(metafunc)
