format: 1
name: ukgen
prefix: uk
version: 0.1.0

targets:
  x86_64:
    machines: [x86_64, amd64]
    condition: defined(__x86_64__)
    pointer_size: 8
    flags: --target=x86_64-linux-gnu
    emulator: qemu-x86_64
    packages: [qemu-user, libc6-dev-amd64-cross, libgcc-12-dev-amd64-cross]
    detection: cpu/x86.h
  aarch64:
    machines: [aarch64, arm64]
    condition: defined(__aarch64__)
    pointer_size: 8
    flags: --target=aarch64-linux-gnu
    emulator: qemu-aarch64
    packages: [qemu-user, libc6-dev-arm64-cross, libgcc-12-dev-arm64-cross]
    detection: cpu/hwcap.h
  armv7:
    machines: [armv7l, armv8l]
    condition: defined(__arm__)
    pointer_size: 4
    flags: [--target=arm-linux-gnueabihf, -march=armv7-a, -mfpu=vfpv3-d16]
    emulator: qemu-arm
    packages: [qemu-user, libc6-dev-armhf-cross, libgcc-12-dev-armhf-cross]
    detection: cpu/hwcap.h
  riscv64:
    machines: riscv64
    condition: defined(__riscv)
    pointer_size: 8
    flags: [--target=riscv64-linux-gnu, -march=rv64gc]
    emulator: qemu-riscv64
    packages: [qemu-user, libc6-dev-riscv64-cross, libgcc-12-dev-riscv64-cross]
    detection: cpu/riscv.h
  wasm32:
    condition: defined(__wasm32__)
    pointer_size: 4
    flags: [--target=wasm32, -ffreestanding, -mbulk-memory]
    emulator: wasmtime
