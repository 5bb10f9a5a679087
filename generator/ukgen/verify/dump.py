"""Saves a case's arrays as .npy files, and replaces only those of an earlier dump."""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ukgen import files
from ukgen.model.errors import UkgenError
from ukgen.reference import Array, Expected
from ukgen.verify.packed import PackedExpected

MANIFEST_NAME = "case.json"
_DIGESTS_KEY = "ukgen_dump"


def list_input_arrays(name: str, values: Array) -> Iterator[tuple[str, Array]]:
    for field in values.dtype.names or [""]:
        yield f"{name}.{field}".rstrip("."), values[field] if field else values


def list_output_arrays(
    name: str, expected: Expected, actual: Array | None
) -> Iterator[tuple[str, Array]]:
    """`actual` is None if the kernel did not return."""
    if isinstance(expected, PackedExpected):
        found = {} if actual is None else {f: v for f, v, _ in expected.list_parts(actual)}
        for field, part in expected.parts.items():
            yield from list_output_arrays(f"{name}.{field}".rstrip("."), part, found.get(field))
        return
    arrays = {"expected": expected.values, "tolerance": expected.tolerance, "actual": actual}
    yield from ((f"{name}.{kind}", each) for kind, each in arrays.items() if each is not None)


def write_dump(directory: Path, arrays: Mapping[str, Array], description: dict[str, Any]) -> None:
    contents = {f"{name}.npy": _serialize_array(array) for name, array in arrays.items()}
    own_names = _list_own_files(directory)
    for name in (*contents, MANIFEST_NAME):
        if name not in own_names and os.path.lexists(directory / name):
            raise UkgenError(
                f"{directory / name} is not a file that --dump wrote, so nothing was written. "
                "Move it, or choose another directory."
            )
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    manifest = json.dumps({**description, _DIGESTS_KEY: digests}, indent=2).encode()
    directory.mkdir(parents=True, exist_ok=True)
    for name in own_names - {MANIFEST_NAME}:
        (directory / name).unlink()
    for name, data in {MANIFEST_NAME: manifest, **contents}.items():
        files.write_atomically(directory / name, data)


def _serialize_array(array: Array) -> bytes:
    stream = io.BytesIO()
    # The .npy format has no bfloat16, and float32 holds each of its values.
    np.save(stream, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
    return stream.getvalue()


def _list_own_files(directory: Path) -> set[str]:
    """An earlier dump's manifest, and those of its files that are unchanged."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        digests = dict(json.loads((directory / MANIFEST_NAME).read_bytes())[_DIGESTS_KEY])
        paths = (path for path in directory.iterdir() if path.is_file(follow_symlinks=False))
        return {
            path.name
            for path in paths
            if path.name == MANIFEST_NAME
            or (
                path.name in digests
                and digests[path.name] == hashlib.sha256(path.read_bytes()).hexdigest()
            )
        }
    return set()
