#include <riscv_vector.h>

#include "common.h"

#define VECTOR_BYTES __riscv_vsetvlmax_e8m1()
#define LANES_16 __riscv_vsetvlmax_e16m1()
#define LANES_32 __riscv_vsetvlmax_e32m1()

typedef vfloat32m1_t vf32;
typedef vuint32m1_t vi32;
typedef vuint16m1_t vi16;
typedef vuint8m1_t vi8;
typedef vbool32_t mask32;
typedef vbool16_t mask16;

UK_INLINE vint32m1_t signed_32(vi32 v) { return __riscv_vreinterpret_i32m1(v); }
UK_INLINE vi32 unsigned_32(vint32m1_t v) { return __riscv_vreinterpret_u32m1(v); }
UK_INLINE vint16m1_t signed_16(vi16 v) { return __riscv_vreinterpret_i16m1(v); }
UK_INLINE vi16 unsigned_16(vint16m1_t v) { return __riscv_vreinterpret_u16m1(v); }
UK_INLINE vint8m1_t signed_8(vi8 v) { return __riscv_vreinterpret_i8m1(v); }
UK_INLINE vi8 unsigned_8(vint8m1_t v) { return __riscv_vreinterpret_u8m1(v); }

UK_INLINE vi32 load_i32(const void* p, size_t n) { return __riscv_vle32_v_u32m1((const uint32_t*) p, n); }
UK_INLINE vi16 load_i16(const void* p, size_t n) { return __riscv_vle16_v_u16m1((const uint16_t*) p, n); }
UK_INLINE vi8 load_i8(const void* p, size_t n) { return __riscv_vle8_v_u8m1((const uint8_t*) p, n); }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return __riscv_vzext_vf2(__riscv_vle16_v_u16mf2(p, n), n); }
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return unsigned_32(__riscv_vsext_vf2(__riscv_vle16_v_i16mf2(p, n), n)); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return __riscv_vzext_vf4(__riscv_vle8_v_u8mf4(p, n), n); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return unsigned_32(__riscv_vsext_vf4(__riscv_vle8_v_i8mf4(p, n), n)); }
UK_INLINE vi16 load_u8_i16(const uint8_t* p, size_t n) { return __riscv_vzext_vf2(__riscv_vle8_v_u8mf2(p, n), n); }
UK_INLINE vi16 load_s8_i16(const int8_t* p, size_t n) { return unsigned_16(__riscv_vsext_vf2(__riscv_vle8_v_i8mf2(p, n), n)); }
UK_INLINE void store_i32(void* p, vi32 v, size_t n) { __riscv_vse32((uint32_t*) p, v, n); }
UK_INLINE void store_i16(void* p, vi16 v, size_t n) { __riscv_vse16((uint16_t*) p, v, n); }
UK_INLINE void store_i8(void* p, vi8 v, size_t n) { __riscv_vse8((uint8_t*) p, v, n); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { __riscv_vse16(p, __riscv_vncvt_x(v, n), n); }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { __riscv_vse8(p, __riscv_vncvt_x(__riscv_vncvt_x(v, n), n), n); }
UK_INLINE void store_i16_u8(uint8_t* p, vi16 v, size_t n) { __riscv_vse8(p, __riscv_vncvt_x(v, n), n); }

UK_INLINE vi32 bits_f32(vf32 v) { return __riscv_vreinterpret_u32m1(v); }
UK_INLINE vf32 from_bits_f32(vi32 v) { return __riscv_vreinterpret_f32m1(v); }
UK_INLINE vi16 as_i16(vi32 v) { return __riscv_vreinterpret_u16m1(v); }
UK_INLINE vi16 pairs_i8(vi8 v) { return __riscv_vreinterpret_u16m1(v); }
UK_INLINE vi8 bytes_i16(vi16 v) { return __riscv_vreinterpret_u8m1(v); }
UK_INLINE vi32 as_i32(vi16 v) { return __riscv_vreinterpret_u32m1(v); }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return __riscv_vfcvt_f(signed_32(v), LANES_32); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return unsigned_32(__riscv_vfcvt_x(v, LANES_32)); }

UK_INLINE vf32 splat_f32(float x) { return __riscv_vfmv_v_f_f32m1(x, LANES_32); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return __riscv_vfadd(a, b, LANES_32); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return __riscv_vfsub(a, b, LANES_32); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return __riscv_vfmul(a, b, LANES_32); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return __riscv_vfdiv(a, b, LANES_32); }
UK_INLINE vf32 negate_f32(vf32 v) { return __riscv_vfneg(v, LANES_32); }
UK_INLINE vf32 abs_f32(vf32 v) { return __riscv_vfabs(v, LANES_32); }
// The minimum and maximum instructions would drop a NaN.
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return select_f32(less_f32(a, b), a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return select_f32(less_f32(b, a), a, b); }
UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) { return __riscv_vfmacc(c, a, b, LANES_32); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return __riscv_vmflt(a, b, LANES_32); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return __riscv_vmfne(v, v, LANES_32); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return __riscv_vmfeq(a, b, LANES_32); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return __riscv_vmfle(a, b, LANES_32); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return __riscv_vfsqrt(v, LANES_32); }
UK_INLINE float reduce_add_f32(vf32 v) { return __riscv_vfmv_f(__riscv_vfredusum(v, splat_f32(-0.0f), LANES_32)); }
UK_INLINE float reduce_min_f32(vf32 v) { return __riscv_vfmv_f(__riscv_vfredmin(v, v, LANES_32)); }
UK_INLINE float reduce_max_f32(vf32 v) { return __riscv_vfmv_f(__riscv_vfredmax(v, v, LANES_32)); }

UK_INLINE vi32 lane_index_i32(void) { return __riscv_vid_v_u32m1(LANES_32); }
UK_INLINE vi32 splat_i32(uint32_t x) { return __riscv_vmv_v_x_u32m1(x, LANES_32); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return __riscv_vadd(a, b, LANES_32); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return __riscv_vsub(a, b, LANES_32); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return __riscv_vmul(a, b, LANES_32); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return unsigned_32(__riscv_vmin(signed_32(a), signed_32(b), LANES_32)); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return unsigned_32(__riscv_vmax(signed_32(a), signed_32(b), LANES_32)); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return __riscv_vand(a, b, LANES_32); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return __riscv_vor(a, b, LANES_32); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return __riscv_vxor(a, b, LANES_32); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return __riscv_vsll(v, (size_t) bits, LANES_32); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return __riscv_vsrl(v, (size_t) bits, LANES_32); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return unsigned_32(__riscv_vsra(signed_32(v), (size_t) bits, LANES_32)); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return __riscv_vmsgt(signed_32(a), signed_32(b), LANES_32); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return __riscv_vmerge(if_false, if_true, m, LANES_32); }
UK_INLINE bool any_32(mask32 m) { return __riscv_vfirst(m, LANES_32) >= 0; }
UK_INLINE int32_t reduce_add_i32(vi32 v) { return (int32_t) __riscv_vmv_x(__riscv_vredsum(v, splat_i32(0), LANES_32)); }
UK_INLINE int32_t reduce_min_s32(vi32 v) { return __riscv_vmv_x(__riscv_vredmin(signed_32(v), signed_32(v), LANES_32)); }
UK_INLINE int32_t reduce_max_s32(vi32 v) { return __riscv_vmv_x(__riscv_vredmax(signed_32(v), signed_32(v), LANES_32)); }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return __riscv_vmand(a, b, LANES_32); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return __riscv_vmor(a, b, LANES_32); }
UK_INLINE mask32 not_32(mask32 m) { return __riscv_vmnot(m, LANES_32); }
UK_INLINE vi32 lookup_i32(vi32 a, vi32 b, vi32 index) { return or_i32(__riscv_vrgather(a, index, LANES_32), __riscv_vrgather(b, sub_i32(index, splat_i32((uint32_t) LANES_32)), LANES_32)); }

UK_INLINE vi16 splat_i16(uint16_t x) { return __riscv_vmv_v_x_u16m1(x, LANES_16); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return __riscv_vadd(a, b, LANES_16); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return __riscv_vsub(a, b, LANES_16); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return __riscv_vand(a, b, LANES_16); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return __riscv_vor(a, b, LANES_16); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return __riscv_vxor(a, b, LANES_16); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return __riscv_vsll(v, (size_t) bits, LANES_16); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return __riscv_vsrl(v, (size_t) bits, LANES_16); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return unsigned_16(__riscv_vsra(signed_16(v), (size_t) bits, LANES_16)); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return __riscv_vmsgt(signed_16(a), signed_16(b), LANES_16); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return __riscv_vmerge(if_false, if_true, m, LANES_16); }
UK_INLINE vi16 lookup_i16(vi16 a, vi16 b, vi16 index) { return or_i16(__riscv_vrgather(a, index, LANES_16), __riscv_vrgather(b, sub_i16(index, splat_i16((uint16_t) LANES_16)), LANES_16)); }
UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) { return __riscv_vmulhu(a, b, LANES_16); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return __riscv_vmacc(c, a, b, LANES_16); }
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return unsigned_16(__riscv_vmin(signed_16(a), signed_16(b), LANES_16)); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return unsigned_16(__riscv_vmax(signed_16(a), signed_16(b), LANES_16)); }

UK_INLINE vi8 splat_i8(uint8_t x) { return __riscv_vmv_v_x_u8m1(x, LANES_8); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return __riscv_vadd(a, b, LANES_8); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return __riscv_vxor(a, b, LANES_8); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return __riscv_vminu(a, b, LANES_8); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return __riscv_vmaxu(a, b, LANES_8); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return unsigned_8(__riscv_vmin(signed_8(a), signed_8(b), LANES_8)); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return unsigned_8(__riscv_vmax(signed_8(a), signed_8(b), LANES_8)); }
UK_INLINE vi8 low_nibbles_u8(vi8 v) { return __riscv_vand(v, 15, LANES_8); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return __riscv_vsrl(v, 4, LANES_8); }

// a + b + 255 * b has the bytes of `a` and `b` in turn.
UK_INLINE vuint16m2_t join_bytes(vi8 a, vi8 b) { return __riscv_vwmaccu(__riscv_vwaddu_vv(a, b, LANES_8), 255, b, LANES_8); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return bytes_i16(__riscv_vget_u16m1(join_bytes(a, b), 0)); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return bytes_i16(__riscv_vget_u16m1(join_bytes(a, b), 1)); }
UK_INLINE vi16 truncate_words(vi32 a, vi32 b) { return __riscv_vncvt_x(__riscv_vcreate_v_u32m1_u32m2(a, b), LANES_16); }
UK_INLINE vi8 truncate_pairs(vi16 a, vi16 b) { return __riscv_vncvt_x(__riscv_vcreate_v_u16m1_u16m2(a, b), LANES_8); }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return truncate_words(clamp_s32(a, -32768, 32767), clamp_s32(b, -32768, 32767)); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return truncate_pairs(clamp_s16(a, -128, 127), clamp_s16(b, -128, 127)); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return truncate_pairs(clamp_s16(a, 0, 255), clamp_s16(b, 0, 255)); }

UK_INLINE vi32 load_strided_i32(const void* p, size_t stride, size_t element_bytes, size_t n) {
  switch (element_bytes) {
    case 1: return __riscv_vzext_vf4(__riscv_vlse8_v_u8mf4((const uint8_t*) p, (ptrdiff_t) stride, n), n);
    case 2: return __riscv_vzext_vf2(__riscv_vlse16_v_u16mf2((const uint16_t*) p, (ptrdiff_t) stride, n), n);
    default: return __riscv_vlse32_v_u32m1((const uint32_t*) p, (ptrdiff_t) stride, n);
  }
}
