format: 1
family: winograd
doc: The stages of a 3x3 convolution by Winograd's F(4x4, 3x3) and F(2x2, 3x3). Each is an operation of its own.

datatypes:
  f32: {T: f32}

parameters: {vectors: 1}
tile_name: c{channel_tile}
derived: {channel_tile: vectors * lanes}
args: # Each algorithm has its own signature.
  channels: {type: size, tile: channel_tile}
  output: {out: T, shape: [channels]}

algorithms:
  pack:
    doc: >-
      Evaluates each 3x3 filter at 6 by 6 points, and packs the values in panels of `panel` columns. Padding is
      zero. F(2x2, 3x3) uses the first 4 by 4 points.
    operation: pack
    template: winograd/pack.c.j2
    tile_name: any
    args:
      columns: {type: size, tile: 4, max: 4096}
      depth: {type: size, tile: 2}
      weights: {in: T, shape: [columns, 3, 3, depth], range: [-1e15, 1e15], finite: true}
      panel: {type: size, value: 4, min: 1, sweep: [1, 16]}
      destination: {out: T, shape: [6, 6, "ceil_div(columns, panel)", depth, panel]}
    signature: [columns, depth, weights, panel, destination]

  magnitudes:
    doc: The largest absolute value among each pixel's channels, or infinity if one is NaN.
    operation: magnitudes
    template: winograd/magnitudes.c.j2
    parameters: {vectors: 2}
    args:
      input_height: {type: size, value: 2, min: 1, sweep: [1, 6]}
      input_width: {type: size, value: 3, min: 1, sweep: [1, 10]}
      input: {in: T, shape: [input_height, input_width, channels], strides: [input_row_stride, input_pixel_stride]}
      input_row_stride: {type: stride}
      input_pixel_stride: {type: stride}
      magnitudes: {out: T, shape: [input_height, input_width], strides: [magnitudes_stride]}
      magnitudes_stride: {type: stride}
    signature: [input_height, input_width, channels, input, input_row_stride, input_pixel_stride, magnitudes, magnitudes_stride]

  input:
    doc: Transforms the inputs of a row of adjacent tiles, each of `output_tile` by `output_tile` outputs. Padding is zero.
    operation: input
    template: winograd/input.c.j2
    tile_name: t{output_tile}
    args:
      output_tile: {type: size, value: 4}
      tile_count: {type: size, value: 2, min: 1, max: 256, sweep: [1, 5]}
      input_height: {type: size, value: output_tile + 2, min: 1, sweep: [1, 3, 9]}
      input_width: {type: size, value: tile_count * output_tile + 2, min: 1, sweep: [1, 3, 25]}
      top: {type: offset, value: 0, sweep: [-7, -1, 2], doc: The input row of the first tile's first tap.}
      left: {type: offset, value: 0, sweep: [-7, -1, 2], doc: Likewise its column.}
      input: {in: T, shape: [input_height, input_width, channels], strides: [input_row_stride, input_pixel_stride], range: [-1e30, 1e30], finite: true}
      input_row_stride: {type: stride}
      input_pixel_stride: {type: stride}
      scratch: {scratch: T, shape: ["(output_tile + 2) * (output_tile + 2) * (round_up(channels, 16) + 16) + channels"]}
      transformed: {out: T, shape: [(output_tile + 2) * (output_tile + 2), tile_count, channels], strides: [position_stride, tile_stride]}
      position_stride: {type: stride}
      tile_stride: {type: stride}
    signature: [output_tile, tile_count, channels, input_height, input_width, top, left, input, input_row_stride, input_pixel_stride, scratch, transformed, position_stride, tile_stride]

  product:
    doc: For each of `size` by `size` positions, the matrix product of the transformed tiles with packed weights.
    operation: product
    template: winograd/product.c.j2
    parameters:
      row_tile: 4
      vectors: 2
      input_lanes: 1 # 4 loads that many inputs of a row at once, for multiplication by element.
      depth_block: 64 # Sums of this many products are added to the total, which bounds its rounding error.
    derived: {column_tile: vectors * lanes}
    tile_name: r{row_tile}c{column_tile}
    publish: [row_tile, column_tile]
    operation_count: 2 * size * size * tile_count * panel_count * column_tile * depth
    args:
      size: {type: size, value: 2, min: 1, max: 6, sweep: [1, 4, 6]}
      tile_count: {type: size, tile: row_tile, max: 256}
      panel_count: {type: size, value: 2, min: 1, max: 64, sweep: [1, 3]}
      depth: {type: size, tile: 4, blocks: [depth_block, 2 * depth_block]}
      transformed: {in: T, shape: [size * size, tile_count, depth], strides: [position_stride, tile_stride], range: [-1e15, 1e15], finite: true}
      position_stride: {type: stride}
      tile_stride: {type: stride}
      weights: {in: T, shape: [size, size, panel_count, depth, column_tile], strides: [weights_stride], range: [-1e15, 1e15], finite: true}
      weights_stride: {type: stride}
      products: {out: T, shape: [size * size, tile_count, panel_count, column_tile], strides: [product_position_stride, product_tile_stride]}
      product_position_stride: {type: stride}
      product_tile_stride: {type: stride}
    signature: [size, tile_count, panel_count, depth, transformed, position_stride, tile_stride, weights, weights_stride, products, product_position_stride, product_tile_stride]
    sweeps:
      # Each row count has its own code, which adds to the sums of an earlier block.
      later_block: {tile_count: [1, 2, 3, 4, 5, 6, 7, 8], depth: depth_block + 1}

  output:
    doc: >-
      Transforms the products of a row of adjacent tiles to outputs, multiplies each pixel by its `mask`, adds the
      bias, and applies the epilogue.
    operation: output
    template: winograd/output.c.j2
    tile_name: t{output_tile}
    requires: output_height <= output_tile
    args:
      output_tile: {type: size, value: 4}
      output_height: {type: size, value: output_tile, min: 1, max: 4, sweep: [1, 2, 3]}
      output_width: {type: size, value: output_tile + 1, min: 1, max: 1024, sweep: [1, 2, 3, 4, 14]}
      products:
        in: T
        shape: [(output_tile + 2) * (output_tile + 2), "ceil_div(output_width, output_tile)", channels]
        strides: [product_position_stride, product_tile_stride]
        range: [-1e15, 1e15]
        finite: true
      product_position_stride: {type: stride}
      product_tile_stride: {type: stride}
      mask: {in: T, shape: [output_height, output_width], strides: [mask_stride], range: [0, 1], finite: true}
      mask_stride: {type: stride}
      bias: {in: T, shape: [channels], range: [-1e15, 1e15]}
      has_residual: {type: size, value: 0, sweep: [1]}
      residual: {in: T, shape: [output_height, output_width, channels], strides: [residual_row_stride, residual_pixel_stride], range: [-1e15, 1e15]}
      residual_row_stride: {type: stride}
      residual_pixel_stride: {type: stride}
      scratch: {scratch: T, shape: ["output_tile * (output_tile + 2) * round_up(channels, 16)"]}
      output: {out: T, shape: [output_height, output_width, channels], strides: [output_row_stride, output_pixel_stride]}
      output_row_stride: {type: stride}
      output_pixel_stride: {type: stride}
      params:
        struct: epilogue_params
        fields:
          activation: {type: u32, value: 0, sweep: [1, 4]}
          min: {type: f32, value: -inf, sweep: [-2]}
          max: {type: f32, value: inf, sweep: [3]}
    signature:
      [output_tile, output_height, output_width, channels, products, product_position_stride, product_tile_stride, mask, mask_stride, bias,
       has_residual, residual, residual_row_stride, residual_pixel_stride, scratch, output, output_row_stride, output_pixel_stride, params]
    sweeps:
      activations: {activation: [2, 3, 5, 6, 7]}
      residuals: {activation: [0, 1, 4], has_residual: 1, min: [-inf, -2], residual_pixel_stride: 4 * channels + 8}

variants:
  - {isa: scalar, algorithm: pack}
  - {isa: &isas [scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv], algorithm: magnitudes}
  - {isa: *isas, algorithm: [input, output], output_tile: [4, 2]}
  - {isa: scalar, algorithm: product, row_tile: 2, vectors: 4}
  - {isa: avx2, algorithm: product, row_tile: 6}
  - {isa: [avx512, rvv], algorithm: product, row_tile: 8}
  - {isa: neon, target: aarch64, algorithm: product, row_tile: 5, vectors: 4, input_lanes: 4}
  - {isa: sve, algorithm: product, row_tile: 5, vectors: 4, input_lanes: 4}
  - {isa: neon, target: armv7, algorithm: product}
  - {isa: [sse2, wasmsimd], algorithm: product}
