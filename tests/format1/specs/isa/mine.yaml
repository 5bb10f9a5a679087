format: 1
isa: mine
extends: sse2
vector_bytes: 16
targets:
  x86_64: {attribute: sse3, detect: 'cpuid_has(1, ECX, 0)', cpus: Penryn}
