// One lane. The count of a load or store is always 1.

#include "common.h"

typedef float vf32;
typedef uint32_t vi32;
typedef bool mask32;

UK_INLINE vi32 load_i32(const void* p, size_t n) { vi32 v; return (void) n, __builtin_memcpy(&v, p, 4), v; }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return (void) n, *p; }
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return (void) n, (vi32) *p; }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return (void) n, *p; }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return (void) n, (vi32) *p; }
UK_INLINE void store_i32(void* p, vi32 v, size_t n) { (void) n, __builtin_memcpy(p, &v, 4); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { (void) n, *p = (uint16_t) v; }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { (void) n, *p = (uint8_t) v; }

UK_INLINE vi32 bits_f32(vf32 v) { return load_i32(&v, 1); }
UK_INLINE vf32 from_bits_f32(vi32 bits) { vf32 v; return store_i32(&v, bits, 1), v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return (float) (int32_t) v; }

UK_INLINE vf32 splat_f32(float x) { return x; }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return a + b; }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return a - b; }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return a * b; }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return a / b; }
UK_INLINE vf32 negate_f32(vf32 v) { return -v; }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return a < b ? a : b; }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return a > b ? a : b; }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return a < b; }
UK_INLINE mask32 is_nan_f32(vf32 v) { return v != v; }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return a == b; }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return a <= b; }
UK_INLINE vf32 sqrt_f32(vf32 v) { return compute_scalar_sqrt(v); }
UK_INLINE float reduce_add_f32(vf32 v) { return v; }
UK_INLINE float reduce_min_f32(vf32 v) { return v; }
UK_INLINE float reduce_max_f32(vf32 v) { return v; }

UK_INLINE vi32 splat_i32(uint32_t x) { return x; }
UK_INLINE vi32 lane_index_i32(void) { return 0; }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return a + b; }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return a - b; }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return a * b; }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return a & b; }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return a | b; }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return a ^ b; }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return v << bits; }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return v >> bits; }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return (vi32) ((int32_t) v >> bits); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return (int32_t) a > (int32_t) b; }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return m ? if_true : if_false; }
UK_INLINE bool any_32(mask32 m) { return m; }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return a && b; }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return a || b; }
UK_INLINE mask32 not_32(mask32 m) { return !m; }
UK_INLINE int32_t reduce_add_i32(vi32 v) { return (int32_t) v; }
UK_INLINE int32_t reduce_min_s32(vi32 v) { return (int32_t) v; }
UK_INLINE int32_t reduce_max_s32(vi32 v) { return (int32_t) v; }

UK_INLINE int32_t get_signed_byte(vi32 v, int index) { return (int8_t) (v >> 8 * index); }

UK_INLINE vi32 dot4_portable_s8(vi32 sum, vi32 a, vi32 b) {
  for (int i = 0; i < 4; i++) sum += (vi32) (get_signed_byte(a, i) * get_signed_byte(b, i));
  return sum;
}

UK_INLINE vi32 dot4_portable_u8_s8(vi32 sum, vi32 a, vi32 b) {
  for (int i = 0; i < 4; i++) sum += (vi32) ((get_signed_byte(a, i) & 0xFF) * get_signed_byte(b, i));
  return sum;
}
