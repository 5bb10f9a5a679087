import os

import pytest
from hypothesis import HealthCheck, settings

from helpers import WorkingDirectory

# Everything that the tests compile must be free of warnings.
os.environ["CFLAGS"] = "-Werror"
os.environ.pop("UKGEN_MAX_ISA", None)
# Each of the many commands would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    """A new project with the prefix `my`, and its family `scale`."""
    WorkingDirectory(tmp_path).ukgen("init", "my project", "--prefix", "my")
    return WorkingDirectory(tmp_path / "my project")


def pytest_collection_modifyitems(items):
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("target", "host") != "host":
            item.add_marker("targets")


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        terminalreporter.line(f"{reasons.count(reason)} x {reason}")
