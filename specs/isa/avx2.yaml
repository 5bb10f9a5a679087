format: 1
isa: avx2
doc: AVX2 and FMA.
extends: f16c
priority: 40
bit: 10
vector_bytes: 32
targets:
  x86_64:
    attribute: avx2,fma,f16c
    detect: cpuid_has(1, ECX, 12) && cpuid_has(7, EBX, 5)
    cpus: Haswell
