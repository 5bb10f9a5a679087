"""Runs a freestanding x86-64 program on the Bochs CPU, which has the AVX-512 that QEMU lacks.

This module runs under Python 3.11 or 3.12: see SeparateInterpreter.
"""

import ctypes
import mmap
import os
import signal
import struct
from pathlib import Path
from typing import Any

import bochscpu
import bochscpu.cpu
import bochscpu.memory

from ukgen.model import arena
from ukgen.run.servers import initialize_server, serve_requests

# Guest addresses. The program lies where it was linked, between the tables and the stack.
RETURN, TABLES, STACK, BASE = 0x1000, 0x2000, arena.PITCH - arena.GUARD, arena.PITCH
SMALL_PAGE, LARGE_PAGE = 4096, 2 << 20
PRESENT_USER, WRITABLE, LARGE = 0x05, 0x02, 0x80
INVALID_OPCODE, PAGE_FAULT = 6, 14
UD2 = b"\x0f\x0b"  # The program returns to this invalid instruction, which stops the CPU.


def load_elf(image: bytes, memory: mmap.mmap) -> int:
    """Copies in the loadable segments, and returns the entry point."""
    entry, table = struct.unpack_from("<QQ", image, 24)
    size, count = struct.unpack_from("<HH", image, 54)
    for header in range(table, table + size * count, size):
        kind, _, offset, address, _, length = struct.unpack_from("<IIQQQQ", image, header)
        if kind == 1:
            memory[address : address + length] = image[offset : offset + length]
    return int(entry)


def write_page_tables(memory: mmap.mmap) -> None:
    """The physical address of the arena is BASE."""
    tables: dict[int, int] = {}  # By the address of the entry that points to each.

    def map_range(address: int, physical: int, length: int, writable: bool) -> None:
        is_large = (address | physical | length) % LARGE_PAGE == 0
        *upper_shifts, last_shift = (39, 30, 21) if is_large else (39, 30, 21, 12)
        flags = PRESENT_USER | WRITABLE * writable | LARGE * is_large
        for offset in range(0, length, 1 << last_shift):
            table = TABLES
            for shift in upper_shifts:
                entry = table + 8 * ((address + offset) >> shift & 511)
                table = tables.setdefault(entry, TABLES + SMALL_PAGE * (len(tables) + 1))
                struct.pack_into("<Q", memory, entry, table | PRESENT_USER | WRITABLE)
            entry = table + 8 * ((address + offset) >> last_shift & 511)
            struct.pack_into("<Q", memory, entry, (physical + offset) | flags)

    map_range(0, 0, STACK, True)
    for mapping in arena.list_mappings():
        map_range(
            BASE + mapping.address, BASE + mapping.file_offset, mapping.length, mapping.writable
        )
    for index in range(arena.FAR_PAGE_COUNT):
        address = arena.FAR_ADDRESSES[0] + index * arena.FAR_PITCH
        map_range(address, BASE + arena.FAR_START + index * arena.PAGE, arena.PAGE, True)


def make_user_mode_state(entry: int) -> Any:
    def make_segment(selector: int, attributes: int) -> Any:
        segment = bochscpu.Segment()
        segment.present, segment.selector, segment.limit, segment.attr = (
            True,
            selector,
            0xFFFFFFFF,
            attributes,
        )
        return segment

    state = bochscpu.State()
    bochscpu.cpu.set_long_mode(state)
    state.cr3 = TABLES
    state.cr4 |= 1 << 9 | 1 << 10 | 1 << 18  # OSFXSR, OSXMMEXCPT, OSXSAVE
    state.xcr0, state.mxcsr, state.mxcsr_mask = 0xE7, 0x1F80, 0xFFFF
    state.cs = make_segment(0x33, 0x22FB)
    state.ds = state.es = state.ss = state.fs = state.gs = make_segment(0x2B, 0xCF3)
    state.rip, state.rsp, state.rdi = entry, STACK - 8, BASE
    return state


def main() -> None:
    program, descriptor, channel = initialize_server()
    low, shared = mmap.mmap(-1, BASE), mmap.mmap(descriptor, arena.BYTES)
    low_start, shared_start = (
        ctypes.addressof(ctypes.c_char.from_buffer(m)) for m in (low, shared)
    )
    state = make_user_mode_state(load_elf(Path(program).read_bytes(), low))
    write_page_tables(low)
    low[RETURN : RETURN + len(UD2)] = UD2
    struct.pack_into("<Q", low, STACK - 8, RETURN)

    def map_missing_page(address: int) -> None:
        page = address & ~0xFFF
        host = low_start + page if page < BASE else shared_start + page - BASE
        bochscpu.memory.page_insert(page, host)

    session, hook = bochscpu.Session(), bochscpu.Hook()
    session.missing_page_handler = map_missing_page
    vectors: list[int] = []

    def on_exception(_session: object, _cpu: int, vector: int, _code: int) -> None:
        vectors.append(vector)
        session.stop()

    hook.exception = on_exception

    def call() -> tuple[int, int]:
        vectors.clear()
        session.cpu.state = state
        session.run([hook])
        if vectors[0] == PAGE_FAULT:
            return arena.FAULTED, session.cpu.cr2 - BASE
        if session.cpu.rip != RETURN + len(UD2):
            os.kill(os.getpid(), signal.SIGILL if vectors[0] == INVALID_OPCODE else signal.SIGSEGV)
        return arena.RETURNED, ctypes.c_int64(session.cpu.rax).value

    serve_requests(call, descriptor, channel)


if __name__ == "__main__":
    main()
