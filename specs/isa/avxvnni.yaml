format: 1
isa: avxvnni
doc: AVX2 with byte dot products.
extends: avx2
priority: 45
bit: 13
vector_bytes: 32
targets:
  x86_64:
    condition: __clang_major__ >= 13 || __GNUC__ >= 11
    attribute: avx2,fma,f16c,avxvnni
    detect: cpuid_subleaf_has(7, 1, EAX, 4)
