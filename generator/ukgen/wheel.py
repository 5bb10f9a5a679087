"""`python -m ukgen.wheel`, in a checkout, writes a manylinux wheel with the compiled library to dist/."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from ukgen.model.layout import BUILT_IN, PREBUILT
from ukgen.runtime.compilation import ProjectCompiler
from ukgen.spec.project import load_project


def _run_module(*arguments: object) -> None:
    # auditwheel looks for patchelf on PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        check=True,
        cwd=BUILT_IN,
        env=os.environ | {"PATH": path},
    )


def build_wheel(output_directory: Path) -> None:
    """auditwheel chooses the tag from the glibc symbols that the library uses."""
    compiler = ProjectCompiler(load_project(BUILT_IN), {})
    with tempfile.TemporaryDirectory() as temporary:
        pure, unpacked, packed = (Path(temporary, name) for name in ("pure", "unpacked", "packed"))
        _run_module("hatchling", "build", "--target", "wheel", "--directory", pure)
        _run_module("wheel", "unpack", *pure.iterdir(), "--dest", unpacked)
        (root,) = unpacked.iterdir()
        (prebuilt := root / "ukgen" / PREBUILT.name).mkdir()
        shutil.copy(compiler.build_whole_library(), prebuilt / "library.so")
        shutil.copyfile(compiler.build_binding(), prebuilt / "binding.pickle")
        (metadata,) = root.glob("*.dist-info/WHEEL")
        platform_tag = sysconfig.get_platform().replace("-", "_")
        text = metadata.read_text().replace("py3-none-any", f"py3-none-{platform_tag}")
        metadata.write_text(text.replace("Root-Is-Purelib: true", "Root-Is-Purelib: false"))
        packed.mkdir()
        _run_module("wheel", "pack", root, "--dest-dir", packed)
        _run_module("auditwheel", "repair", *packed.iterdir(), "--wheel-dir", output_directory)


if __name__ == "__main__":
    build_wheel(Path(sys.argv[1] if sys.argv[1:] else "dist").resolve())
