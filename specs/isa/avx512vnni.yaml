format: 1
isa: avx512vnni
doc: AVX-512 with byte dot products.
extends: avx512
priority: 60
bit: 12
vector_bytes: 64
targets:
  x86_64:
    attribute: avx512f,avx512dq,avx512bw,avx512vl,avx512vnni,fma,f16c
    detect: cpuid_has(7, ECX, 11)
    emulator: bochs
    emulator_traits: subnormal_half_ties_away
