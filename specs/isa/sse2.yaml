format: 1
isa: sse2
doc: The x86-64 baseline.
extends: scalar
priority: 10
bit: 3
vector_bytes: 16
targets:
  x86_64: {cpus: "qemu64,-sse3"}
