# Dispatch thresholds, measured on AMD CPUs.
format: 1
extend: vcvt

rules:
  # From this count on, the output would not stay in the last-level cache.
  - {algorithm: stream, when: count >= 4000000}
