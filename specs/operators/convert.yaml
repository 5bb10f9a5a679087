format: 1
operator: convert
doc: Converts between UK_F32 and any other datatype. `quantization` is for UK_QU8 and UK_QS8, and may otherwise be null.
parallel: count

attributes:
  from: {type: datatype}
  to: {type: datatype}
  quantization: {type: quantization}

reshape: elementwise
call: convert
arguments: {scale: quantization.scale, zero_point: quantization.zero_point}

variants:
  - {select: {from: f16, to: f32}, kernel: f16_f32_vcvt}
  - {select: {from: f32, to: f16}, kernel: f32_f16_vcvt}
  - {select: {from: bf16, to: f32}, kernel: bf16_f32_vcvt, dtypes: {input: bfloat16}}
  - {select: {from: f32, to: bf16}, kernel: f32_bf16_vcvt, dtypes: {output: bfloat16}}
  - {select: {from: qu8, to: f32}, kernel: qu8_f32_vcvt, function: dequantize}
  - {select: {from: qs8, to: f32}, kernel: qs8_f32_vcvt, function: dequantize}
  - {select: {from: f32, to: qu8}, kernel: f32_qu8_vcvt, function: quantize}
  - {select: {from: f32, to: qs8}, kernel: f32_qs8_vcvt, function: quantize}
