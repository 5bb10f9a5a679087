format: 1
isa: sse41
doc: SSE4.1, with SSSE3's byte shuffle.
extends: sse2
priority: 20
bit: 6
vector_bytes: 16
targets:
  x86_64:
    attribute: sse4.1
    detect: cpuid_has(1, ECX, 9) && cpuid_has(1, ECX, 19)
    cpus: Penryn
