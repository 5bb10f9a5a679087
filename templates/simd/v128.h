// What the 128-bit ISAs share: a converting load is a block load, then a widening in registers.

#include "common.h"
#include "pieces.h"
#include "reduce.h"

UK_INLINE vi8 load_i8(const void* p, size_t n) { return load_block(p, n); }
UK_INLINE vi8 load_segments(const void* const segments[]) { return load_i8(segments[0], 16); }
UK_INLINE vi16 load_i16(const void* p, size_t n) { return as_i16(from_block(load_block(p, 2 * n))); }
UK_INLINE vi32 load_i32(const void* p, size_t n) { return from_block(load_block(p, 4 * n)); }
UK_INLINE vi16 load_u8_i16(const uint8_t* p, size_t n) { return widen_u8(load_block(p, n)); }
UK_INLINE vi16 load_s8_i16(const int8_t* p, size_t n) { return widen_s8(load_block(p, n)); }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return widen_u16(load_i16(p, n)); }
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return widen_s16(load_i16(p, n)); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return widen_u16(load_u8_i16(p, n)); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return widen_s16(load_s8_i16(p, n)); }

UK_INLINE void store_i8(void* p, vi8 v, size_t n) { store_block(p, v, n); }
UK_INLINE void store_i16(void* p, vi16 v, size_t n) { store_block(p, as_block(as_i32(v)), 2 * n); }
UK_INLINE void store_i32(void* p, vi32 v, size_t n) { store_block(p, as_block(v), 4 * n); }
UK_INLINE void store_i16_u8(uint8_t* p, vi16 v, size_t n) { store_block(p, narrow_u8(v), n); }
UK_INLINE void store_i16_s8(int8_t* p, vi16 v, size_t n) { store_block(p, narrow_s8(v), n); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { store_i16(p, narrow_u16(v), n); }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { store_i16_u8(p, narrow_s16(v), n); }
UK_INLINE void store_i32_s8(int8_t* p, vi32 v, size_t n) { store_i16_s8(p, narrow_s16(v), n); }

// Lane i of 16 bits is bytes 2i and 2i + 1; of 32 bits, 16-bit lanes 2i and 2i + 1.
UK_INLINE vi16 lookup_i16(vi16 a, vi16 b, vi16 index) {
  const vi16 bytes = add_i16(or_i16(shl_i16(index, 1), shl_i16(index, 9)), splat_i16(0x0100));
  return as_i16(from_block(lookup_i8(as_block(as_i32(a)), as_block(as_i32(b)), as_block(as_i32(bytes)))));
}

UK_INLINE vi32 lookup_i32(vi32 a, vi32 b, vi32 index) {
  const vi32 halves = add_i32(or_i32(shl_i32(index, 1), shl_i32(index, 17)), splat_i32(0x00010000));
  return as_i32(lookup_i16(as_i16(a), as_i16(b), as_i16(halves)));
}
