"""Generate, verify and tune SIMD microkernels."""
