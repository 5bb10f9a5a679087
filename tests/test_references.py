"""A reference that cannot detect a wrong kernel must never produce a pass."""

import pytest

REFERENCE = "specs/scale.py"


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)",
        "from os import _exit\ndef prepare(case, random): _exit(0)",
    ],
)
def test_reference_that_exits_is_an_error(project, code):
    project.write(REFERENCE, f"{project.read(REFERENCE)}{code}\n")
    line = len(project.read(REFERENCE).splitlines())
    message = f"{REFERENCE}:{line}: a reference must not exit the process (status 0)."
    assert message in project.run_expecting_error("verify", "scalar")
    assert message in project.run("pytest", "-qx", "-k", "scalar", status=1).stdout


@pytest.mark.parametrize(
    ("tolerance", "message"),
    [
        ("np.inf", "the tolerance inf around the finite value"),
        ("np.where(np.arange(case.count) == 2, 1e30, 1e-4)", "output[2] the tolerance 1e+30"),
        ("abs(product)", "at least half the expected value"),
    ],
)
def test_vacuous_tolerance_is_rejected(project, tolerance, message):
    project.write(
        REFERENCE,
        "import numpy as np\nfrom ukgen.reference import within\ndef reference(case):\n"
        "    product = case.input.astype(np.float64) * case.factor\n"
        f"    return within(product, np.maximum({tolerance}, 1e-6 * abs(product) + 1e-40))\n",
    )
    error = project.run_expecting_error("verify", "scalar")
    assert error.startswith(f"{REFERENCE}:3: ")
    assert message in error
