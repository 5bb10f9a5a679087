format: 1
family: reduce
doc: Reduces each row or, in an operation that ends in _columns, each column.

datatypes:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

reference: reduce.py
algorithms:
  sum: &sum
    operation: sum
    trace: reduce.py:compute_sum
    args: {x: {range: [-1e30, 1e30]}}
    sweeps:
      rounding: {if: T == f32 and row_tile == 1, rows: 4, columns: 60000, data: [tenths, absorbed_terms]}
  mean: {<<: *sum, operation: mean, trace: reduce.py:compute_mean}
  max: {operation: max, trace: reduce.py:compute_max}
  min: {operation: min, trace: reduce.py:compute_min}
  sum_columns: &sum_columns
    <<: *sum
    operation: sum_columns
    reduce_over: rows
    sweeps:
      rounding: {if: T == f32, rows: 20000, columns: 7, data: [tenths, absorbed_terms]}
  mean_columns: {<<: *sum_columns, operation: mean_columns, trace: reduce.py:compute_mean}
  max_columns: {operation: max_columns, trace: reduce.py:compute_max, reduce_over: rows}
  min_columns: {operation: min_columns, trace: reduce.py:compute_min, reduce_over: rows}

variants:
  - {isa: [avx2, avx512], algorithm: [sum, mean, max, min], datatype: [f32, f16], row_tile: 4}
  - isa: [avx2, avx512]
    algorithm: &all [sum, mean, max, min, sum_columns, mean_columns, max_columns, min_columns]
  - {isa: [neon, sve], algorithm: *all, datatype: f32, vectors: 2}
  - {isa: [neon, sve], algorithm: *all, datatype: [f16, bf16], vectors: 1}
  - {isa: [scalar, sse2, wasmsimd, rvv], algorithm: *all, vectors: 1}
  - {isa: neonfp16, algorithm: *all, datatype: f16, vectors: 1}

shapes:
  - {rows: 64, columns: 768}
  - {rows: 4000, columns: 10}
