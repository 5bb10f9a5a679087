"""Builds kernels for a target, and finds the machines that can run them."""

import dataclasses
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ukgen.build import compiler, toolchain
from ukgen.model.errors import MissingToolError, UkgenError, format_unknown_name
from ukgen.model.kernels import Kernel, Project
from ukgen.model.machines import Isa
from ukgen.model.tree import Tree
from ukgen.render.kernels import group_by_unit
from ukgen.run.harness import render_harness
from ukgen.run.host import detect_isas
from ukgen.run.interpreters import CurrentInterpreter, Interpreter, SeparateInterpreter

HOST, ALL = "host", "all"
DESCRIBE_ENTRY = "describe harness"  # No kernel or ISA name has a space.


@dataclass(frozen=True)
class Server:
    """A back end that runs a program, and the link flags that it needs."""

    link_flags: tuple[str, ...]
    hosted: bool = True
    module: str = ""  # Of ukgen.run.servers; with none, the program is an executable.
    interpreter: Interpreter = dataclasses.field(default_factory=CurrentInterpreter)

    @property
    def installed(self) -> bool:
        return self.interpreter.installed


_SHARED = Server(("-shared", "-Wl,-Bsymbolic", "-Wl,--no-undefined", "-lm"), module="native")
_STATIC = Server(("-static", "-lm"))
_EXECUTABLE = Server(("-lm",))
_SERVERS = {
    "wasmtime": Server(
        ("-nostdlib", "-Wl,--no-entry,--export=harness_call,-z,stack-size=1048576"),
        hosted=False,
        module="wasmtime",
        interpreter=CurrentInterpreter("wasmtime"),
    ),
    "bochs": Server(
        ("-nostdlib", "-static", "-Wl,--entry=harness_call"),
        hosted=False,
        module="bochs",
        # Version 0.4.0 lacks VNNI. Keep the version equal to that in .ci/install.
        interpreter=SeparateInterpreter("bochscpu", "bochscpu-python==0.3.1", ("3.11", "3.12")),
    ),
}


@dataclass(frozen=True)
class Machine:
    """A real or emulated CPU."""

    label: str
    server: Server
    launcher: tuple[str, ...] = ()

    @property
    def native(self) -> bool:
        return self.label == "native"

    def command(self, program: Path) -> tuple[str, ...]:
        if not self.server.module:
            return *self.launcher, str(program)
        module = f"ukgen.run.servers.{self.server.module}"
        return *self.server.interpreter.get_command(module), str(program)


@dataclass(frozen=True)
class Program:
    path: Path
    entries: dict[str, int]  # Kernels, and the vector lengths of sizeless ISAs, by name.
    clears_upper_halves: bool  # Whether the compiler inserted vzeroupper.


def resolve_target_names(project: Project, requested: Iterable[str]) -> list[str]:
    names: list[str] = []
    for name in map(str.lower, requested):
        if name not in (HOST, ALL, *project.targets):
            raise UkgenError(format_unknown_name("target", name, (HOST, ALL, *project.targets)))
        names += project.targets if name == ALL else [name]
    return list(dict.fromkeys(names)) or [HOST]


class Platform:
    """A target with its toolchain."""

    def __init__(
        self,
        project: Project,
        tree: Tree,
        name: str,
        flags: Sequence[str] = (),
        coverage_directory: Path | None = None,
    ) -> None:
        """With `flags`, which instrument the code, the host's programs are executables."""
        self.name, self.project, self.tree = name, project, tree
        self._instrumented = bool(flags)
        self._host = toolchain.find_host_target(project.targets.values())
        self.target = self._host if name == HOST else project.targets[name]
        self.toolchain = (
            dataclasses.replace(
                toolchain.find_host_toolchain(*flags), coverage_directory=coverage_directory
            )
            if name == HOST
            else toolchain.find_cross_toolchain(self.target)
        )

    @cached_property
    def native_isas(self) -> list[str]:
        return detect_isas(self.project, self.tree) if self.target is self._host else []

    def can_build(self, isa: Isa) -> bool:
        if self.target.name not in isa.targets:
            return False
        # The host's compiler may be too old for an ISA.
        optional = self.name == HOST and isa.targets[self.target.name].condition
        return not optional or f"_HAVE_{isa.name.upper()} 1" in self._macros

    def can_build_kernel(self, kernel: Kernel) -> bool:
        return self.target.name in kernel.targets and self.can_build(kernel.isa)

    @cached_property
    def _macros(self) -> str:
        header = f"include/{self.project.name}/isa.h"
        return compiler.compile_source(self.toolchain, self.tree, header, ["-dM"], "-E").read_text()

    def require_emulator(self) -> None:
        if self.name == HOST:
            return
        emulator = self.target.emulator
        if server := _SERVERS.get(emulator):
            if not server.installed:
                raise MissingToolError(
                    f"{self.name} needs {emulator}. Run: {server.interpreter.format_install_command()}"
                )
        elif not shutil.which(emulator):
            raise toolchain.make_missing_tool_error(self.target, emulator)

    def list_machines(self, isa: Isa) -> list[Machine]:
        """Every CPU that a kernel must pass on; empty if no machine can run it."""
        if self.name == HOST:
            server = _EXECUTABLE if self._instrumented else _SHARED
            return [Machine("native", server)] if isa.name in self.native_isas else []
        support = isa.targets[self.target.name]
        emulator = support.emulator or self.target.emulator
        if support.cpus:
            return [
                Machine(f"{emulator} -cpu {cpu}", _STATIC, (emulator, "-cpu", cpu))
                for cpu in support.cpus
            ]
        if isa.name in self.native_isas:
            return [Machine("native", _STATIC)]
        server = _SERVERS.get(emulator) or _STATIC
        return [Machine(emulator, server)] if server.module and server.installed else []

    def explain_not_run(self, isa: Isa) -> str:
        server = _SERVERS.get(isa.targets[self.target.name].emulator or "")
        if server and not server.installed:
            command = server.interpreter.format_install_command()
            return f"this CPU lacks {isa}; to emulate it under --target {self.target.name}, run: {command}"
        if self.name == HOST and (server or isa.targets[self.target.name].cpus):
            return f"this CPU lacks {isa}; --target {self.target.name} emulates it"
        return f"this CPU lacks {isa}, and no emulator has it"

    def list_sources(self, kernels: Iterable[Kernel]) -> compiler.Sources:
        sources = {}
        for path, (kernel, *_) in group_by_unit(kernels).items():
            sources[path] = flags = kernel.isa.targets[self.target.name].flags
            if kernel.isa.sizeless:
                sources[f"src/simd/{kernel.isa}.c"] = flags
        return sources

    def compile(
        self, kernels: Iterable[Kernel], on_compiled: Callable[[], None] = lambda: None
    ) -> list[Path]:
        return compiler.compile_sources(
            self.toolchain, self.tree, self.list_sources(kernels), on_compiled, project=self.project
        )

    def link(self, kernels: Sequence[Kernel], server: Server) -> Program:
        sizeless = list({kernel.isa.name: 0 for kernel in kernels if kernel.isa.sizeless})
        harness = render_harness(self.project, kernels, sizeless, hosted=server.hosted)
        sources = {**dict.fromkeys(harness, ()), **self.list_sources(kernels)}
        objects = compiler.compile_sources(
            self.toolchain, {**self.tree, **harness}, sources, project=self.project
        )
        path = compiler.link_objects(self.toolchain, objects, server.link_flags, ".bin")
        names = [*(kernel.name for kernel in kernels), *sizeless, DESCRIBE_ENTRY]
        # gcc inserts vzeroupper only at these optimization levels.
        level = [flag for flag in self.toolchain.flags if flag.startswith("-O")][-1]
        entries = {name: index for index, name in enumerate(names)}
        return Program(path, entries, level in ("-O2", "-O3", "-Ofast"))
