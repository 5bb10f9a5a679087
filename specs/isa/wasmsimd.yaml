format: 1
isa: wasmsimd
doc: WebAssembly SIMD128.
extends: scalar
priority: 10
bit: 4
vector_bytes: 16
targets:
  wasm32:
    # An engine without SIMD refuses the whole module, so the choice is made when compiling.
    condition: defined(__wasm_simd128__) || defined(UK_PER_FILE_FLAGS)
    flags: -msimd128
