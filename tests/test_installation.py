"""The package as users install it: from the wheel, and from git."""

import contextlib
import os
import shlex
import zipfile

import pytest

from helpers import ROOT, WorkingDirectory, parse_code_blocks, require_platform

pytestmark = pytest.mark.targets


@contextlib.contextmanager
def install_package(requirement, directory):
    """The environment for a package installed read-only in an empty directory."""
    directory.run("python", "-m", "venv", "env")
    directory.run("env/bin/pip", "install", "--quiet", "--no-compile", requirement)
    package = WorkingDirectory(next(directory.path.glob("env/lib/*/site-packages/ukgen")))
    before = package.read_files(".")
    package.run("chmod", "-R", "a-w", ".")
    try:
        yield {"PATH": f"{directory.path}/env/bin{os.pathsep}{os.environ['PATH']}"}
    finally:
        package.run("chmod", "-R", "u+w", ".")
    # Permissions do not apply to root.
    assert package.read_files(".") == before


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    directory = WorkingDirectory(tmp_path_factory.mktemp("dist"))
    directory.run("python", "-m", "ukgen.wheel", ".")
    (path,) = directory.path.iterdir()
    return path


@pytest.fixture(scope="module")
def wheel(wheel_path, tmp_path_factory):
    directory = WorkingDirectory(tmp_path_factory.mktemp("wheel"))
    with install_package(f"{wheel_path}[wasm]", directory) as environment:
        yield environment


@pytest.fixture
def from_git(tmp_path_factory):
    """From a repository of the working files, so that uncommitted edits count."""
    directory = WorkingDirectory(tmp_path_factory.mktemp("git"))
    git = "git", "--git-dir", directory.path / "ukgen.git", "--work-tree", ROOT
    directory.run("git", "init", "--quiet", "--bare", "ukgen.git")
    directory.run(*git, "add", "--all")
    directory.run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--message", "all")
    with install_package(
        f"git+{(directory.path / 'ukgen.git').as_uri()}", directory
    ) as environment:
        yield environment


@pytest.mark.parametrize("source", ["wheel", "from_git"])
def test_installed_package_works_outside_checkout(source, request, tmp_path):
    directory, environment = WorkingDirectory(tmp_path), request.getfixturevalue(source)
    assert "0.1.0" in directory.run("ukgen", "--version", env=environment).stdout
    directory.run("ukgen", "verify", "vcvt__scalar", env=environment)
    directory.run("ukgen", "export", "library", "vcvt__scalar", env=environment)
    directory.run("python", ROOT / "examples/pool.py", env=environment)
    directory.run("ukgen", "init", "mine", env=environment)
    WorkingDirectory(tmp_path / "mine").run("ukgen", "verify", "scalar", env=environment)


def test_tutorial_commands_run(wheel, tmp_path):
    directory = WorkingDirectory(tmp_path)
    require_platform("aarch64"), require_platform("wasm32")
    for language, name, text in parse_code_blocks(ROOT / "docs/tutorial.md"):
        if name:
            directory.write(name, text)
        for step in text.split("$ ")[1:] if language == "console" else ():
            command, _, output = step.partition("\n")
            if command.startswith("cd "):
                directory = WorkingDirectory(directory.path / command[3:])
            else:
                assert output in directory.run(*shlex.split(command), env=wheel).stdout


def test_wheel_adds_only_the_library_to_a_source_build(wheel_path, tmp_path):
    assert "-py3-none-manylinux_" in wheel_path.name
    WorkingDirectory(tmp_path).run("python", "-m", "build", "--no-isolation", "--outdir", ".", ROOT)
    compiled, pure = (
        {name for name in zipfile.ZipFile(path).namelist() if not name.endswith("/")}
        for path in (wheel_path, next(tmp_path.glob("*.whl")))
    )
    assert compiled ^ pure == {"ukgen/_prebuilt/library.so", "ukgen/_prebuilt/binding.pickle"}


def test_wheel_runs_every_operator_without_compiler_or_home(wheel, tmp_path):
    """These tests call every built-in operator. No user can write under /dev/null."""
    directory, tools = WorkingDirectory(tmp_path), wheel["PATH"].split(os.pathsep)[0]
    directory.run(f"{tools}/pip", "install", "--quiet", "gguf", "hypothesis")
    names = ["arithmetic", "convolution", "elementwise", "layouts", "pooling", "quantized"]
    directory.write("pytest.ini", f"[pytest]\npythonpath = {ROOT / 'tests'}")
    unwritable = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "UKGEN_CACHE_DIR"], "/dev/null/home")
    files = (ROOT / f"tests/test_ops_{name}.py" for name in names)
    environment = {"PATH": tools, "CC": "", **unwritable}
    directory.run(f"{tools}/pytest", "--quiet", "-c", "pytest.ini", *files, env=environment)
