format: 1
isa: neondot
doc: NEON with byte dot products.
extends: neonfp16
priority: 30
bit: 8
vector_bytes: 16
targets:
  aarch64:
    condition: __clang_major__ >= 17 || __GNUC__ >= 12
    attribute: arch=armv8.2-a+dotprod
    detect: hwcap_has(20)
    cpus: cortex-a76
