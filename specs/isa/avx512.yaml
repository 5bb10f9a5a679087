format: 1
isa: avx512
doc: AVX-512 F, DQ, BW and VL, as on Skylake servers.
extends: avx2
priority: 50
bit: 11
vector_bytes: 64
vector_registers: 32
targets:
  x86_64:
    attribute: avx512f,avx512dq,avx512bw,avx512vl,fma,f16c
    detect: >-
      system_saves(0xE6) && cpuid_has(7, EBX, 16) && cpuid_has(7, EBX, 17) &&
      cpuid_has(7, EBX, 30) && cpuid_has(7, EBX, 31)
    emulator: bochs
    emulator_traits: subnormal_half_ties_away
