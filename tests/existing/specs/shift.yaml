family: shift
datatypes: {f32: {}}
parameters: {label: none}
tile_name: "{label}"
args:
  count: {type: size, tile: 4}
  input: {in: f32, shape: [count]}
  output: {out: f32, shape: [count], in_place: input}
  params: {fields: {offset: {type: f32, value: 1.5}}}
algorithms:
  align16: {args: {input: {alignment: 16}}}
  align32: {args: {input: {alignment: 32}}}
variants:
  - isa: scalar
    label: overread12
    symbol: shift_overreading
    overread: 12
    source: &source
      file: vendor/src/shift.c
      include_directories: vendor/include
      defines: {UNROLL: 1}
      c_types: {params: const union shift_params*}
  - {isa: scalar, label: overread8, symbol: shift_overreading, overread: 8, source: *source}
  - {isa: scalar, algorithm: [align16, align32], symbol: shift_aligned, source: *source}
  - isa: scalar
    label: u4
    symbol: shift_unrolled
    requires: count % 4 == 0
    source: {<<: *source, defines: {UNROLL: 4}}
  - {isa: scalar, label: u1, symbol: shift_unrolled, source: *source}
