"""Wraps existing C and assembly files, without changing what they compile to."""

import posixpath
import re

from ukgen.model.kernels import Buffer, Kernel, Project
from ukgen.render import ctext, signatures
from ukgen.render.sources import Templates

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]', re.MULTILINE)
_ASSEMBLY_GLOBAL = re.compile(r"^[ \t]*\.globa?l[ \t]+([A-Za-z_]\w*)[ \t]*$", re.MULTILINE)
# A function or initialized constant that starts in the first column, and is not static.
_C_GLOBAL = re.compile(
    r"^(?!static\b|typedef\b)(?:\w+[\s*]+)+(\w+)\s*(?:\([^;{}()]*\)\s*\{|(?:\[[^\]\n]*\])+\s*=)",
    re.MULTILINE,
)


class ExternalSource:
    """One kernel's file, and the headers that it includes from the project."""

    def __init__(self, project: Project, templates: Templates, kernel: Kernel) -> None:
        assert kernel.source_options and kernel.symbol
        self._project, self._templates, self._kernel = project, templates, kernel
        self._options, self._symbol = kernel.source_options, kernel.symbol
        for directory in self._options.include_directories:
            if not (project.root / "templates" / directory).is_dir():
                raise kernel.location.make_error(f"templates/{directory} is not a directory.")
        self.headers: dict[str, tuple[str, str]] = {}  # The template name and text, by path.
        self.text = self._read_file(kernel.template)
        code = "\n".join([self.text, *(text for _, text in self.headers.values())])
        is_pasted = "##" in code  # The preprocessor may build the name.
        if not is_pasted and self._symbol not in "\n".join([code, *self._options.defines.values()]):
            raise kernel.location.make_error(
                f"{templates.format_path(kernel.template)} has no function {self._symbol}. Name "
                'the function that it does have with "symbol".'
            )

    def _read_file(self, name: str) -> str:
        """The text, with each include of a project's file changed to the path of its copy."""

        def replace_include(include: re.Match[str]) -> str:
            directive, delimiter, included = include.groups()
            own_directories = [posixpath.dirname(name)] * (delimiter == '"')
            for directory in (*own_directories, *self._options.include_directories):
                header = posixpath.normpath(posixpath.join(directory, included))
                if self._templates.find(header):
                    # Builds compile every .c and .S file of the tree.
                    path = f"external/{header}{'.inc' * header.endswith(('.c', '.S'))}"
                    if path not in self.headers:
                        self.headers[path] = header, ""  # Ends a cycle of includes.
                        self.headers[path] = header, self._read_file(header)
                    return f'{directive}"{path}"'
            return include[0]

        return _INCLUDE.sub(replace_include, self._templates.read(name, self._kernel.location))

    @property
    def function_name(self) -> str:
        """The name to which the file's function is renamed."""
        return self._kernel.name + "_source" * bool(self._options.c_types)

    @property
    def defines(self) -> dict[str, str]:
        """Several kernels may compile one file, so each gives its external names a prefix."""
        kernel = self._kernel
        sources = (each for f in self._project.families.values() for each in f.source_symbols)
        names = [symbol for file, symbol in sources if file == kernel.template]
        if len(names) > 1:
            pattern = _ASSEMBLY_GLOBAL if kernel.is_assembly else _C_GLOBAL
            names += pattern.findall(self.text)
        renames = {name: f"{kernel.name}_{name}" for name in sorted(names)}
        renames[self._symbol] = self.function_name
        return {**renames, **self._options.defines}

    def format_adapter(self) -> str:
        """The kernel, as a call of the file's function with the pointer types that it declares."""
        kernel, c_types = self._kernel, self._options.c_types
        parameters, operands, assertions = [], [], []
        for argument in kernel.contract.arguments:
            name, c_type = argument.name, c_types.get(argument.name)
            parameters.append(c_type or signatures.format_c_type(argument))
            operands.append(f"({c_type}) {name}" if c_type else name)
            is_indirect = isinstance(argument, Buffer) and argument.indirect
            if c_type and "void" not in ctext.find_identifiers(c_type):
                pointee = "**" if is_indirect else "*"
                assertions.append(
                    f"  _Static_assert(sizeof({pointee}({c_type}) 0) == sizeof({pointee}{name}), "
                    f'"{c_type} and the spec give {name} different sizes");'
                )
        signature = signatures.format_parameters(kernel.contract)
        return "\n".join(
            [
                ctext.format_call(f"void {self.function_name}", parameters, ";"),
                ctext.format_call(f"void {kernel.name}", signature, " {"),
                *assertions,
                "  // The barriers keep type-based alias analysis from moving the caller's accesses.",
                '  __asm__ volatile("" ::: "memory");',
                "  " + ctext.format_call(self.function_name, operands, ";"),
                '  __asm__ volatile("" ::: "memory");',
                "}",
            ]
        )
