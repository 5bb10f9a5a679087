# Dispatch thresholds, measured on AMD CPUs.
format: 1
extend: avgpool

conditions: # maxpool.yaml uses these too.
  has_wide_vectors: vector_bytes >= 64
  stride_area: stride_height * stride_width
  tap_count: window_height * window_width
  is_short_window: window_height < 4
  windows_overlap: stride_height < window_height or stride_width < window_width
  # Pixels of two f32 vectors, of which the second is at most half full.
  has_idle_lanes: 16 < channels <= 24
  # The loads of `separable` for each output.
  separable_loads: (window_height + 2) * stride_width + window_width + 4
  has_few_rolling_loads: rolling_loads < 7
  has_few_output_columns: output_width < 4
  # `direct` reads wide f32 pixels in order, which is faster.
  prefers_square_2x2: T != f32 or not has_wide_vectors or channels < 64
  prefers_ring_width: window_width >= (4 if is_short_window else 7)
  # Otherwise `separable` shares more loads between adjacent outputs.
  prefers_rolling: stride_area > 1 or has_few_output_columns or (has_few_rolling_loads and (not has_wide_vectors or is_short_window))
  is_wide_f32: T == f32 and has_wide_vectors

  # Each pair of vectors of `carried` is a separate pass, so few cache lines should be read by two.
  carried_uses_whole_lines: channels <= 32 or channels >= 256 or input_pixel_stride % 64 == 0
  carried_avoids_set_conflicts: input_pixel_stride % (512 * sizeof(T)) != 0
  fills_3x3_tile: output_height >= 5 and output_width >= 5
  # Pixels that fit 32-byte vectors better go to AVX2, unless whole rows can be summed as one pixel.
  bytes_prefer_avx2: 16 <= channels < 64 and (not is_dense or (tap_count <= 9 if channels >= 32 else channels == 16 and stride_width > 1))
  floats_prefer_avx2: (8 <= channels < 16 and (not is_dense or stride_width > 1 or window_width == 3)) or (T == f32 and has_idle_lanes and stride_width > 1)
  fits_vector_width: vector_bytes != 64 or not (bytes_prefer_avx2 if sizeof(T) == 1 else floats_prefer_avx2)

rules:
  - {isa: [avx2, avx512], algorithm: gather}

  - {isa: avx512, algorithm: carried, window: 3, stride: 2, when: [carried_uses_whole_lines, carried_avoids_set_conflicts]}
  - {isa: avx512, datatype: f32, algorithm: carried, window: 3, stride: 1, when: [carried_uses_whole_lines, carried_avoids_set_conflicts]}
  - {isa: avx512, datatype: f16, algorithm: carried, window: 3, stride: 1}
  - {isa: avx512, algorithm: carried, window: 5, when: carried_avoids_set_conflicts}

  # At these pixel strides, a tile's lines map to too few cache sets.
  - {isa: [avx2, neon], algorithm: square, window: 3, stride: 1, when: [fills_3x3_tile, input_pixel_stride % 2048 != 0 or sizeof(T) == 1]}
  - {isa: avx512, algorithm: square, window: 3, stride: 1, when: fills_3x3_tile}
  - {isa: [avx2, avx512], algorithm: square, window: 2, stride: 2, when: prefers_square_2x2}
  - {isa: [avx2, avx512], algorithm: square, window: 2, stride: 1, when: output_height >= 3 and output_width >= 4}
  - {isa: [avx2, avx512], algorithm: square, window: 3, stride: 2, when: input_pixel_stride % (1024 if sizeof(T) == 1 else 512) != 0}

  - isa: [avx2, avx512]
    algorithm: running
    when:
      # Each input costs as much as 3.5 loads. If a pixel is a partial vector, that is 2.5, or 14 without masked loads.
      - 2 * rolling_loads > (5 if channels < vector_bytes else 7) * stride_area and output_height > 2 and output_width > 2
      - channels >= vector_bytes or (2 * channels > vector_bytes and (has_wide_vectors or rolling_loads > 14 * stride_area))

  - isa: [avx2, avx512]
    algorithm: ring
    when:
      - prefers_ring_width and not has_few_output_columns
      # Conversions, narrow vectors and cache set conflicts cost more here than in `separable`.
      - is_short_window or channels <= 40 or (has_wide_vectors and (T == f32 or window_width >= 9))
      - input_pixel_stride % (256 * sizeof(T)) != 0 or (is_short_window and vector_bytes * 4 // sizeof(T) >= 64)

  - {isa: [avx2, avx512], datatype: [f32, f16], algorithm: rolling, when: [prefers_rolling, not is_wide_f32 or (windows_overlap and not has_idle_lanes)]}
  - {isa: [avx2, avx512], datatype: [qu8, qs8], algorithm: rolling, widen: false}
  - {isa: avx2, algorithm: rolling, widen: true, when: stride_area > 1 or has_few_rolling_loads or input_pixel_stride != channels}

  - isa: [avx2, avx512]
    algorithm: separable
    narrow: true
    when:
      - fits_vector_width
      # `direct` would load more or accepts no float window this large, or a pixel does not fill a vector.
      - tap_count > min(160, separable_loads) or (channels < pixel_lanes and not (is_dense and stride_width == 1 and tap_count <= 4))
  - {isa: [avx2, avx512], algorithm: direct, when: fits_vector_width}
