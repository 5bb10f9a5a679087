format: 1
isa: neon
doc: Arm Advanced SIMD.
extends: scalar
priority: 10
bit: 1
vector_bytes: 16
targets:
  aarch64: {cpus: cortex-a53}
  armv7:
    # No flag gives NEON to a Cortex-M, or to the soft-float ABI.
    condition: defined(__ARM_NEON) || (defined(UK_PER_FILE_FLAGS) && __ARM_ARCH_PROFILE == 'A' && defined(__ARM_FP))
    flags: -mfpu=neon
    detect: hwcap_has(12)
    cpus: cortex-a8
    traits: [flushes_subnormals, default_nan]
