format: 1
isa: scalar
doc: Plain C, one 32-bit lane at a time.
priority: 0
bit: 0
vector_bytes: 4
targets:
  x86_64: {cpus: qemu64}
  aarch64: {cpus: cortex-a53}
  armv7: {cpus: cortex-r5f} # VFP without NEON.
  riscv64: {cpus: rv64}
  wasm32: {}
