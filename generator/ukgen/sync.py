"""Keeps a directory equal to a tree of generated files."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ukgen import cache, files
from ukgen.model.errors import ErrorCollector, UkgenError
from ukgen.model.tree import Tree, format_marker


@dataclass(frozen=True)
class Drift:
    stale: list[str]
    missing: list[str]
    orphaned: list[str]

    def __bool__(self) -> bool:
        return bool(self.stale or self.missing or self.orphaned)


def find_drift(directory: Path, digests: dict[str, str]) -> Drift:
    existing_paths = {path for path in digests if (directory / path).is_file()}
    return Drift(
        stale=sorted(
            path
            for path in existing_paths
            if cache.compute_digest([(directory / path).read_bytes()]) != digests[path]
        ),
        missing=sorted(digests.keys() - existing_paths),
        orphaned=sorted(
            path
            for path in _list_files(directory)
            if path not in digests and _is_generated(directory, path)
        ),
    )


def compute_digests(tree: Tree) -> dict[str, str]:
    return {path: cache.compute_digest([text.encode()]) for path, text in tree.items()}


def check_overwrites(directory: Path, paths: Iterable[str]) -> None:
    """Raises if writing `paths` would replace, or follow, anything that ukgen did not write."""
    errors = ErrorCollector()
    for path in paths:
        with errors:
            if conflict := _find_conflict(directory, path):
                raise UkgenError(
                    f"{conflict} is not a file that ukgen wrote, so nothing was written. "
                    "Move or delete it."
                )
    errors.raise_collected_errors()


def _find_conflict(directory: Path, path: str) -> Path | None:
    # `directory` is the user's choice, and so may be a symlink.
    if os.path.lexists(directory) and not directory.is_dir():
        return directory
    for parent in (directory / each for each in reversed(Path(path).parents[:-1])):
        if parent.is_symlink() or (parent.exists() and not parent.is_dir()):
            return parent
    is_foreign = os.path.lexists(directory / path) and not _is_generated(directory, path)
    return directory / path if is_foreign else None


def write_tree(directory: Path, tree: Tree) -> Drift:
    """Writes each file that differs atomically, then removes orphans. Returns the prior drift."""
    drift = find_drift(directory, compute_digests(tree))
    outdated_paths = [*drift.missing, *drift.stale]
    check_overwrites(directory, outdated_paths)
    for path in outdated_paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        files.write_atomically(directory / path, tree[path].encode())
    files.remove_abandoned_files(directory)
    for path in drift.orphaned:
        (directory / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (directory / parent).rmdir()
    return drift


def read_tree(directory: Path) -> Tree:
    paths = (path for path in _list_files(directory) if _is_generated(directory, path))
    return {path: (directory / path).read_text(encoding="utf-8") for path in paths}


def save_manifest(fingerprint: str, tree: Tree) -> None:
    with suppress(cache.CacheError):  # Without a manifest, the next run only renders again.
        manifest = json.dumps(compute_digests(tree)).encode()
        cache.store_entry(f"tree-{fingerprint}", manifest, ".json")


def load_manifest(fingerprint: str) -> dict[str, str] | None:
    """The digests of the files that were last rendered from inputs with this `fingerprint`."""
    manifest = cache.fetch_entry(f"tree-{fingerprint}")
    return dict(json.loads(manifest.read_bytes())) if manifest else None


def _list_files(directory: Path) -> list[str]:
    paths = (Path(parent, name) for parent, _, names in os.walk(directory) for name in names)
    return [path.relative_to(directory).as_posix() for path in paths]


def _is_generated(directory: Path, path: str) -> bool:
    """Whether `path` is a regular file whose first line has ukgen's marker for that path."""
    if (directory / path).is_file(follow_symlinks=False):
        with suppress(FileNotFoundError), (directory / path).open("rb") as file:
            marker = file.readline(4096).lstrip(b"/#").split(b" from ")[0]
            return marker == os.fsencode(f" {format_marker(path)}")
    return False
