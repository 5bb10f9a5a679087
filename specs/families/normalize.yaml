format: 1
family: normalize
doc: Normalizes each row or, in an operation that ends in _columns, each column.

datatypes:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

reference: normalize.py
algorithms:
  softmax: &softmax
    operation: softmax
    trace: normalize.py:softmax
    args:
      scale: {sweep: [0.125, -2.7], doc: Finite and not zero.}
    sweeps:
      logits: {rows: 40, columns: 45, data: [large_offset, wide, masked], scale: [1, 0.37, -11]}
      extreme_scale: {data: [extreme], scale: [1.5e-38, -3e38]}
  log_softmax: &log_softmax
    operation: log_softmax
    trace: normalize.py:log_softmax
    sweeps:
      logits: {rows: 40, columns: 45, data: [large_offset, wide, masked]}
  softmax_columns: {<<: *softmax, operation: softmax_columns, reduce_over: rows}
  log_softmax_columns: {<<: *log_softmax, operation: log_softmax_columns, reduce_over: rows}
  rms_norm: &rms_norm
    operation: rms_norm
    trace: normalize.py:rms_norm
    args: &norm_args
      x: {range: [-1e15, 1e15]}
      weight: {range: [-1e4, 1e4]}
      epsilon: {sweep: [1e-12, 0.5]}
  layer_norm:
    operation: layer_norm
    trace: normalize.py:layer_norm
    args: {<<: *norm_args, bias: {range: [-1e4, 1e4]}}
    sweeps:
      cancellation: {rows: 8, columns: [3, 61, 5000], data: [large_offset, outlier, small_offset]}

variants:
  - isa: [avx2, avx512]
    algorithm: &rows [softmax, log_softmax, layer_norm, rms_norm]
    datatype: [f32, f16]
    row_tile: 4
  - {isa: [avx2, avx512], algorithm: *rows}
  - {isa: [avx2, avx512], algorithm: &columns [softmax_columns, log_softmax_columns], vectors: 2}
  - {isa: [neon, sve], algorithm: *rows, datatype: f32, vectors: 2}
  - {isa: [neon, sve], algorithm: *rows, datatype: [f16, bf16], vectors: 1}
  - {isa: [neon, sve], algorithm: *columns, vectors: 1}
  - isa: [scalar, sse2, wasmsimd, rvv]
    algorithm: &all [softmax, log_softmax, layer_norm, rms_norm, softmax_columns, log_softmax_columns]
    vectors: 1
  - {isa: neonfp16, algorithm: *all, datatype: f16, vectors: 1}

shapes:
  - {rows: 64, columns: 768}
  - {rows: 4000, columns: 10}
