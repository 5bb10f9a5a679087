// Partial loads and stores for ISAs without masks: two overlapping accesses cover any length.

UK_INLINE uint64_t read_fixed_size(const uint8_t* p, size_t bytes) {
  uint64_t word = 0;
  __builtin_memcpy(&word, p, bytes);
  return word;
}

// From 1 to 8 bytes.
UK_INLINE uint64_t read_bytes(const uint8_t* p, size_t n) {
  if (n == 8) return read_fixed_size(p, 8);
  if (n == 4) return read_fixed_size(p, 4);
  if (n > 4) return read_fixed_size(p, 4) | read_fixed_size(p + n - 4, 4) << 8 * (n - 4);
  if (n >= 2) return read_fixed_size(p, 2) | read_fixed_size(p + n - 1, 1) << 8 * (n - 1);
  return *p;
}

UK_INLINE void write_fixed_size(uint8_t* p, uint64_t word, size_t bytes) { __builtin_memcpy(p, &word, bytes); }

// From 1 to 8 bytes.
UK_INLINE void write_bytes(uint8_t* p, uint64_t word, size_t n) {
  if (n == 8) {
    write_fixed_size(p, word, 8);
  } else if (n >= 4) {
    write_fixed_size(p, word, 4);
    write_fixed_size(p + n - 4, word >> 8 * (n - 4), 4);
  } else {
    if (n >= 2) write_fixed_size(p, word, 2);
    write_fixed_size(p + n - 1, word >> 8 * (n - 1), 1);
  }
}

// From 1 to 16 bytes.
UK_INLINE v128 load_block(const void* source, size_t n) {
  const uint8_t* p = (const uint8_t*) source;
  v128 v;
  if (n == 16) return __builtin_memcpy(&v, p, 16), v;
  if (n <= 8) return block_of(read_bytes(p, n), 0);
  return block_of(read_fixed_size(p, 8), read_fixed_size(p + n - 8, 8) >> 8 * (16 - n));
}

// From 1 to 16 bytes.
UK_INLINE void store_block(void* destination, v128 v, size_t n) {
  uint8_t* p = (uint8_t*) destination;
  if (n == 16) {
    __builtin_memcpy(p, &v, 16);
  } else if (n > 8) {
    write_fixed_size(p, low_word(v), 8);
    write_bytes(p + 8, high_word(v), n - 8);
  } else {
    write_bytes(p, low_word(v), n);
  }
}
