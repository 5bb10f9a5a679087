format: 1
family: vbinary
doc: An operation on each pair of elements.

datatypes:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

reference: vbinary.py
algorithms:
  add: {operation: add, trace: vbinary.py:add}
  subtract: {operation: subtract, trace: vbinary.py:subtract}
  multiply: {operation: multiply, trace: vbinary.py:multiply}
  divide: {operation: divide, trace: vbinary.py:divide}
  maximum: {operation: maximum, trace: vbinary.py:maximum}
  minimum: {operation: minimum, trace: vbinary.py:minimum}

variants:
  - isa: [avx2, avx512]
    algorithm: &all [add, subtract, multiply, divide, maximum, minimum]
    datatype: f32
  - {isa: [avx2, avx512], algorithm: *all, datatype: [f16, bf16], vectors: 2}
  - {isa: [neon, sve], algorithm: *all, datatype: f32, vectors: 2}
  - {isa: [neon, sve], algorithm: *all, datatype: [f16, bf16], vectors: 1}
  - {isa: [scalar, sse2, wasmsimd, rvv], algorithm: *all, vectors: 1}
  - {isa: neonfp16, algorithm: *all, datatype: f16, vectors: 1}

shapes:
  - {rows: 1, columns: 4096}
  - {rows: 400, columns: 10}
