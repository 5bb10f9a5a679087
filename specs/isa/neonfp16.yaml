format: 1
isa: neonfp16
doc: NEON with half-precision conversion.
extends: neon
priority: 20
bit: 5
vector_bytes: 16
targets:
  aarch64: {cpus: cortex-a53}
  armv7:
    condition: (defined(__ARM_NEON) && (__ARM_FP & 2)) || (defined(UK_PER_FILE_FLAGS) && __ARM_ARCH_PROFILE == 'A' && defined(__ARM_FP))
    flags: -mfpu=neon-fp16
    # Linux has no bit for the conversions alone. VFPv4 implies them.
    detect: hwcap_has(16)
    # Operators run on the first, which dispatch detects. The second has no VFPv4.
    cpus: [cortex-a15, cortex-a9]
    traits: [flushes_subnormals, default_nan]
