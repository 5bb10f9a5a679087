# Kernels with one fault each, which the verifier must find.
name: broken
prefix: broken
