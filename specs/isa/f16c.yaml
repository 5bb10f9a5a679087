format: 1
isa: f16c
doc: AVX encodings and half-precision conversion, on 128-bit vectors.
extends: sse41
priority: 30
bit: 7
vector_bytes: 16
targets:
  x86_64:
    attribute: avx,f16c
    detect: system_saves(0x06) && cpuid_has(1, ECX, 28) && cpuid_has(1, ECX, 29)
    cpus: IvyBridge
