format: 1
isa: neoni8mm
doc: NEON with byte matrix products.
extends: neondot
priority: 40
bit: 14
vector_bytes: 16
targets:
  aarch64:
    condition: __clang_major__ >= 17 || __GNUC__ >= 12
    attribute: arch=armv8.2-a+dotprod+i8mm
    detect: hwcap2_has(13)
    cpus: max,sve=off
