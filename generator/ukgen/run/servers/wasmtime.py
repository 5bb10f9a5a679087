"""Runs a WebAssembly module with the arena mapped into its linear memory."""

import ctypes
import mmap
import re
import sys
from typing import Any

import wasmtime

from ukgen import cache
from ukgen.model import arena
from ukgen.run.servers import initialize_server, serve_requests

BASE = arena.PITCH  # Past the module's own data and stack.
MAP_FIXED = 0x10


def load_module(engine: wasmtime.Engine, program: str) -> wasmtime.Module:
    key = cache.compute_digest(["wasmtime", program])
    if compiled := cache.fetch_entry(key):
        try:
            return wasmtime.Module.deserialize(engine, compiled.read_bytes())
        except wasmtime.WasmtimeError:
            pass  # Compiled by another version, or for another CPU.
    module = wasmtime.Module.from_file(engine, program)
    cache.store_entry(key, bytes(module.serialize()), ".cwasm")
    return module


def main() -> None:
    program, descriptor, channel = initialize_server()
    store = wasmtime.Store()
    exports: Any = wasmtime.Instance(store, load_module(store.engine, program), []).exports(store)
    memory, harness = exports["memory"], exports["harness_call"]
    memory.grow(store, (BASE + arena.MAPPED_BYTES) // 65536 - memory.size(store))
    start = ctypes.addressof(memory.data_ptr(store).contents) + BASE

    # Linear memory has no guards of its own, but wasmtime turns the host's faults into traps.
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    address, size = ctypes.c_void_p, ctypes.c_size_t
    results = [libc.mprotect(address(start), size(arena.MAPPED_BYTES), 0)]
    for mapping in arena.list_mappings():
        protection = mmap.PROT_READ | mmap.PROT_WRITE * mapping.writable
        results.append(
            libc.mmap(
                address(start + mapping.address),
                size(mapping.length),
                protection,
                mmap.MAP_SHARED | MAP_FIXED,
                descriptor,
                size(mapping.file_offset),
            )
        )
    if -1 in results:
        sys.exit("cannot map the arena into linear memory")

    def call() -> tuple[int, int]:
        try:
            return arena.RETURNED, harness(store, BASE)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
            if fault := re.search(r"fault at wasm address (0x\w+)", str(trap)):
                return arena.FAULTED, int(fault[1], 16) - BASE
            sys.exit(str(trap).strip().splitlines()[-1].strip())

    serve_requests(call, descriptor, channel)


if __name__ == "__main__":
    main()
