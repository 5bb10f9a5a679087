format: 1
family: exact_winograd
doc: >-
  A 3x3 int8 convolution at stride 1, by Winograd's F(4x4, 3x3) in integers. It gives the results of
  the family `convolution` if each output channel's sum(abs(weights)) is below 2^18.
like: convolution

datatypes:
  qs8: {T: s8, S: s32}

template: exact_winograd/kernel.c.j2
derived:
  block_tiles: 4 * row_tile # Tiles that share one pass over the weights.
  window_height: 3
  window_width: 3
  stride_height: 1
  stride_width: 1
  dilation_height: 1
  dilation_width: 1
requires: []
publish: [row_tile, column_tile]

args:
  input_channels: {sweep: [1, 4, 16, 17, 33]}
  packed: {doc: From the family's pack kernel., shape: &packed ["round_up(output_channels, panel) * (2 + 36 * ceil_div(input_channels, 2))"]}
  scratch:
    shape: ["9 * block_tiles * (round_up(input_channels, 2 * lanes) + 2 * column_tile) + 18 * lanes + ceil_div(input_channels, 8)"]

algorithms:
  pack:
    doc: >-
      Packs weights in panels of `panel` output channels: the biases, the multipliers, and the transformed
      weights as int16 [6, 6, input_channels / 2, panel, 2]. Padding is zero.
    operation: pack
    template: exact_winograd/pack.c.j2
    tile_name: any
    publish: []
    args:
      weights: {in: T, shape: [output_channels, 9 * input_channels]}
      bias: {in: S, shape: [output_channels], range: [-20000, 20000], doc: zero_point times the sum of the channel's weights is subtracted from it.}
      multipliers: {in: f32, shape: [output_channels], range: [0.0002, 0.004]}
      zero_point: {type: s32, value: -5, sweep: [-128, 127]}
      panel: {type: size, value: 4, sweep: [16]}
      destination: {out: u32, shape: *packed}
    signature: [input_channels, output_channels, weights, bias, multipliers, zero_point, panel, destination]
    knobs: {weights: &no {if: false}, bias: *no, multipliers: *no, panel: *no, depth: *no, padding_bottom: *no, padding_right: *no}
    sweeps: {padded: *no, window_wider_than_input: *no, blocks: *no, largest_sums: *no}

sweeps:
  residual_strides: *no
  activations: *no
  skipped_rows: *no
  infinite_weight: *no
  summation_order: *no
  padded: {output_height: [3, 9], output_width: [7, 13], top: -1, left: -1, padding_bottom: 1, padding_right: 1}
  window_wider_than_input: {output_height: 1, output_width: [1, 2], left: -1, padding_right: 1}
  blocks: {output_height: 4 * row_tile + 1, output_width: [16, 22], input_channels: 18, top: -1}
  # 227 * 9 * 128 is just below 2^18.
  largest_sums: {input_channels: 227, data: [largest_sums, smallest_sums]}

# For ISAs whose direct kernels multiply 16-bit lanes too. With byte dot products, those are as fast.
variants:
  - {isa: scalar, algorithm: pack}
  - {isa: avx2}

shapes:
  - {output_height: 28, output_width: 28, output_channels: 128, input_channels: 128, top: -1, left: -1}
