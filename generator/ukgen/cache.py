"""A bounded store of build products. Runs may share it, and a damaged entry is rebuilt.

An entry is two files. KEY.key holds the product's file name on its first line, and then, as JSON,
the digest of each file outside the key that the product was built from. The product is named by its
own digest. An entry is valid only while all of those digests match.
"""

import functools
import hashlib
import io
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import shutil
lazy import tempfile

import platformdirs
lazy import filelock

from ukgen.files import remove_abandoned_files, write_atomically
from ukgen.model.errors import UkgenError
from ukgen.model.layout import BUILT_IN, PACKAGE

MAX_BYTES = 512 << 20
# Another run may be about to load anything used this recently.
IN_USE_SECONDS = 900
TRIM_INTERVAL_SECONDS = 300
ABANDONED_SECONDS = 24 * 3600  # A scratch directory this old belongs to a run that was killed.
_SCRATCH_MARKER = ".ukgen-scratch"
_PRODUCT_NAME = re.compile(r"[0-9a-f]{40}\.\w+")
_EXECUTABLE_SUFFIXES = (".so", ".bin")

type Dependencies = Mapping[str, str]  # By path, the file's digest; "" if it must not exist.

# By digest, of each product that this process has fetched or stored.
_product_dependencies: dict[str, Dependencies] = {}


class CacheError(UkgenError):
    """The cache directory cannot be used."""


def _make_error(reason: str) -> CacheError:
    return CacheError(
        f"cannot use the cache directory {_get_root()}: {reason}. "
        "Set UKGEN_CACHE_DIR to a writable directory that allows execution."
    )


def _get_root() -> Path:
    return Path(os.environ.get("UKGEN_CACHE_DIR") or platformdirs.user_cache_dir("ukgen")).resolve()


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _make_error(error.strerror or str(error)) from None


def get_directory(name: str, *, writable: bool = True) -> Path:
    path = _get_root() / name
    with _translate_os_errors():
        path.mkdir(parents=True, exist_ok=True)
    if writable and not os.access(path, os.W_OK):
        raise _make_error("it is read-only")
    return path


def compute_digest(parts: Iterable[str | bytes]) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()[:40]


def compute_file_digest(path: str) -> str:
    """Returns "" if the file cannot be read."""
    try:
        status = os.stat(path)  # noqa: PTH116  Called for each header of each object.
        return _hash_file(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return ""


@functools.lru_cache(maxsize=4096)
def _hash_file(path: str, _version: tuple[int, int, int]) -> str:
    return compute_digest([Path(path).read_bytes()])


def compute_fingerprint(root: Path) -> str:
    """A digest of every file that the project at `root` is generated from, ukgen's included."""
    roots = dict.fromkeys((root, BUILT_IN))
    parts: list[str | bytes] = []
    for top in (*(each / name for each in roots for name in ("specs", "templates")), PACKAGE):
        parts.append(top.name)
        for entry in _list_files(str(top)):
            # Editors delete swap files at any time.
            with suppress(FileNotFoundError, PermissionError), io.FileIO(entry.path) as file:
                parts += (entry.path.removeprefix(str(top)), file.readall())
    return compute_digest(parts)


def _list_files(directory: str) -> Iterator[os.DirEntry[str]]:
    """Without pathlib, which would double the time that a process takes to find a cached kernel."""
    # In a wheel, the built-in specs and templates are inside the package.
    skipped = {"__pycache__", *(["_data"] if directory == str(PACKAGE) else [])}
    entries = []
    with suppress(OSError):
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    for entry in entries:
        with suppress(OSError):  # A loop of symlinks.
            if entry.is_file():
                yield entry
            elif entry.is_dir() and entry.name not in skipped:
                yield from _list_files(entry.path)


def fetch_entry(key: str, *, allows_missing_files: bool = False) -> Path | None:
    key_file = _get_root() / "store" / f"{key}.key"
    try:
        name, _, recorded = key_file.read_text().partition("\n")
        product, dependencies = key_file.with_name(name), dict(json.loads(recorded or "{}"))
        if not _is_intact_product(product):
            return None
    except OSError, TypeError, ValueError:
        return None
    for path, digest in dependencies.items():
        if (found := compute_file_digest(path)) != digest and (found or not allows_missing_files):
            return None
    with suppress(OSError):  # A read-only cache is never trimmed, so it needs no access times.
        os.utime(key_file)
        os.utime(product)
    return _register_product(product, dependencies)


def store_entry(
    key: str, data: bytes, suffix: str, dependencies: Dependencies | None = None
) -> Path:
    product = get_directory("store") / f"{compute_digest([data])}{suffix}"
    record = f"{product.name}\n{json.dumps(dependencies)}" if dependencies else product.name
    with _translate_os_errors():
        write_atomically(product, data, 0o777)
        write_atomically(product.with_name(f"{key}.key"), record.encode())
    return _register_product(product, dependencies or {})


def _register_product(product: Path, dependencies: Dependencies) -> Path:
    if product.suffix in _EXECUTABLE_SUFFIXES and os.statvfs(product).f_flag & os.ST_NOEXEC:
        raise _make_error("its file system is mounted noexec")
    _product_dependencies[product.stem] = dependencies
    return product


def get_dependencies(products: Iterable[Path]) -> Dependencies:
    """The dependencies of `products`, which this process has fetched or stored."""
    recorded = (_product_dependencies.get(product.stem, {}) for product in products)
    return {path: digest for each in recorded for path, digest in each.items()}


def fetch_or_build(key: str, build: Callable[[], Path], *aliases: str) -> Path:
    """Caches the product that `build` returns under `key` and `aliases` too, with the product's dependencies.

    This suits a linked library, whose own key takes rendering to compute. Processes that start
    together wait for the first.
    """
    if product := fetch_entry(key):
        return product
    with ExitStack() as stack:
        with _translate_os_errors():
            stack.enter_context(filelock.FileLock(get_directory("locks") / f"{key[:2]}.ukgen-lock"))
        if product := fetch_entry(key):
            return product
        product = build()
        for each in (*aliases, key):
            stored = store_entry(
                each, product.read_bytes(), product.suffix, get_dependencies([product])
            )
        return stored


def create_scratch_directory() -> tempfile.TemporaryDirectory[str]:
    with _translate_os_errors():
        directory = tempfile.TemporaryDirectory(dir=get_directory("scratch"))
        Path(directory.name, _SCRATCH_MARKER).touch()
    return directory


def trim_store_if_due() -> None:
    """A trim lists the whole store, which would take longer than a small build."""
    marker = _get_root() / "locks" / "trimmed.ukgen-lock"
    with suppress(OSError, CacheError):  # A read-only cache does not grow.
        if not (
            marker.exists() and 0 <= time.time() - marker.stat().st_mtime < TRIM_INTERVAL_SECONDS
        ):
            (get_directory("locks") / marker.name).touch()
            trim_store()


def trim_store() -> None:
    """Removes the least recently used entries until the store is within MAX_BYTES.

    UKGEN_CACHE_DIR may hold the user's files too, so a file is removed only if its contents show
    that ukgen wrote it.
    """
    now, root = time.time(), _get_root()
    for marker in root.glob(f"scratch/*/{_SCRATCH_MARKER}"):
        with suppress(OSError):
            if marker.stat().st_mtime < now - ABANDONED_SECONDS:
                shutil.rmtree(marker.parent)
    remove_abandoned_files(root / "store")
    files = []
    for path in root.glob("store/*"):
        with suppress(OSError):
            if path.suffix == ".key" or _PRODUCT_NAME.fullmatch(path.name):
                status = path.lstat()
                files.append((status.st_mtime, max(status.st_size, 4096), path))
    excess_bytes = sum(size for _, size, _ in files) - MAX_BYTES
    for access_time, size, path in sorted(files):
        if excess_bytes <= 0 or access_time > now - IN_USE_SECONDS:
            break
        with suppress(OSError):
            if not path.is_symlink() and (_is_key_file(path) or _is_intact_product(path)):
                path.unlink()
        excess_bytes -= size


def _is_key_file(path: Path) -> bool:
    with path.open(errors="replace") as file:
        first_line = file.readline(100).rstrip("\n")
    return path.suffix == ".key" and _PRODUCT_NAME.fullmatch(first_line) is not None


def _is_intact_product(path: Path) -> bool:
    return compute_digest([path.read_bytes()]) == path.stem
