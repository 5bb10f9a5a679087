"""Loads kernels through cffi, and runs their harness's request loop."""

import sys

import cffi

from ukgen.run.servers import initialize_server

if __name__ == "__main__":
    program, memory, channel = initialize_server()
    ffi = cffi.FFI()
    ffi.cdef("int harness_serve(int arena, int channel);")
    sys.exit(ffi.dlopen(program).harness_serve(memory, channel))  # type: ignore[attr-defined]
