# Dispatch thresholds, measured on AMD CPUs. avgpool.yaml defines the other conditions.
format: 1
extend: maxpool

conditions:
  # AVX2 takes the pixels that fill only its vectors, and has the byte lookup for narrow pixels, unless rows are contiguous.
  fits_vector_width: not has_wide_vectors or channels >= pixel_lanes or (is_float(T) and channels < pixel_lanes // 2) or (is_dense and (stride_width == 1 or (T == f16 and channels > 16)))
  avoids_set_conflicts: input_pixel_stride % 1024 != 0

rules:
  - {isa: avx512, algorithm: carried}
  - {isa: [avx2, avx512], algorithm: square, window: 2, when: prefers_square_2x2}
  - {isa: [avx2, avx512], algorithm: square, window: 3, when: avoids_set_conflicts}
  - {isa: avx512, datatype: [u8, s8], algorithm: ring, when: window_width >= 4}
  - {isa: avx2, algorithm: ring, when: prefers_ring_width}
  - isa: avx512
    datatype: f32
    algorithm: ring
    when:
      - prefers_ring_width or (window_width >= 5 and channels < 100)
      - avoids_set_conflicts or is_short_window
  - {isa: [avx2, avx512], algorithm: rolling, when: [prefers_rolling, not is_wide_f32 or (windows_overlap and not wastes_lanes)]}
  - isa: [avx2, avx512]
    algorithm: separable
    when:
      - fits_vector_width
      - tap_count > separable_loads or channels < pixel_lanes or (is_wide_f32 and wastes_lanes)
  - {isa: [avx2, avx512], algorithm: direct, when: fits_vector_width}
