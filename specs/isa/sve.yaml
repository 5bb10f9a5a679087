format: 1
isa: sve
doc: Arm SVE, at any vector length.
extends: neonfp16
priority: 30 # Equal to neondot's, which it precedes by name.
bit: 9
vector_bytes: 16
vector_registers: 32
sizeless: true
targets:
  aarch64:
    condition: __clang_major__ >= 17 || __GNUC__ >= 12
    attribute: +sve
    detect: hwcap_has(22)
    # Powers of two only: clang assumes one, and rounds to whole vectors with a mask.
    cpus:
      - a64fx,sve-default-vector-length=16
      - a64fx,sve-default-vector-length=64
      - max,sve-default-vector-length=128
