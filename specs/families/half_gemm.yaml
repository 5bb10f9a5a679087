format: 1
family: half_gemm
doc: >-
  The product of float `a` with packed 16-bit weights, plus their float bias. Weights are widened exactly,
  and a sum starts at the bias and adds the products in depth order.
like: gemm
reference: gemm.py

datatypes: # The weights are stored as H.
  f16: {T: f32, S: f32, H: f16}
  bf16: {T: f32, S: f32, H: bf16}

derived: {W: H}

args:
  depth: {sweep: [17]}
  packed: {shape: &packed ["round_up(columns, panel) * (round_up(depth, group) * 2 + 4) // 4"]}
knobs:
  weights: &weights {in: H, range: [-6e4, 6e4]}

algorithms:
  pack:
    doc: "Packs weights in panels of an even number of columns, `panel`: the biases, then the weights as [depth, panel]. Padding is zero."
    args:
      weights: *weights
      destination: {shape: *packed}

# The tile and the epilogue are those of gemm, which sweeps them further.
sweeps:
  extremes: {rows: row_tile, depth: 2, data: [lowest, highest]}
  deep: {if: false}

variants:
  - {isa: scalar, algorithm: pack}
  - {isa: scalar, algorithm: fused, row_tile: 2, vectors: 4}
  - {isa: neonfp16, target: aarch64, algorithm: fused, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: neonfp16, target: aarch64, algorithm: fused}
  - {isa: neon, target: armv7, algorithm: fused}
  - {isa: sve, algorithm: fused, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: [sse2, wasmsimd, sve, rvv], algorithm: fused}
  - {isa: avx2, algorithm: fused, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: avx2, algorithm: fused, row_tile: 3, splits: 2, when: rows <= 3}
  - {isa: avx2, algorithm: fused, row_tile: 6}
  - {isa: avx512, algorithm: fused, vectors: 4, row_tile: 1, splits: 2, when: rows == 1}
  - {isa: avx512, algorithm: fused, vectors: 4, row_tile: 6}

shapes:
  - {rows: 1, columns: 1000, depth: 1280}
  - {rows: 196, columns: 512, depth: 512}
