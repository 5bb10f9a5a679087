#include <arm_sve.h>

#include "common.h"

#define VECTOR_BYTES ((size_t) svcntb())
#define ALL svptrue_b8()

typedef svfloat32_t vf32;
typedef svuint32_t vi32;
typedef svuint16_t vi16;
typedef svuint8_t vi8;
typedef svbool_t mask32;
typedef svbool_t mask16;

// A count that is known to be the whole vector needs no comparison.
#define IS_WHOLE(n, lanes) (__builtin_constant_p((n) == (lanes)) && (n) == (lanes))
UK_INLINE mask32 first_lanes_32(size_t n) { return IS_WHOLE(n, LANES_32) ? ALL : svwhilelt_b32_u64(0, n); }
UK_INLINE mask16 first_lanes_16(size_t n) { return IS_WHOLE(n, LANES_16) ? ALL : svwhilelt_b16_u64(0, n); }
UK_INLINE svbool_t first_lanes_8(size_t n) { return IS_WHOLE(n, LANES_8) ? ALL : svwhilelt_b8_u64(0, n); }

UK_INLINE vi32 load_i32(const void* p, size_t n) { return svld1_u32(first_lanes_32(n), (const uint32_t*) p); }
UK_INLINE vi16 load_i16(const void* p, size_t n) { return svld1_u16(first_lanes_16(n), (const uint16_t*) p); }
UK_INLINE vi8 load_i8(const void* p, size_t n) { return svld1_u8(first_lanes_8(n), (const uint8_t*) p); }
UK_INLINE vi32 load_repeated_i32(const void* p) { return svld1rq_u32(ALL, (const uint32_t*) p); }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return svld1uh_u32(first_lanes_32(n), p); }
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return svld1sh_u32(first_lanes_32(n), p); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return svld1ub_u32(first_lanes_32(n), p); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return svld1sb_u32(first_lanes_32(n), p); }
UK_INLINE vi16 load_u8_i16(const uint8_t* p, size_t n) { return svld1ub_u16(first_lanes_16(n), p); }
UK_INLINE vi16 load_s8_i16(const int8_t* p, size_t n) { return svld1sb_u16(first_lanes_16(n), p); }
UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) { return svcvt_f32_f16_x(ALL, svreinterpret_f16_u32(load_u16_i32(p, n))); }
UK_INLINE void store_i32(void* p, vi32 v, size_t n) { svst1_u32(first_lanes_32(n), (uint32_t*) p, v); }
UK_INLINE void store_i16(void* p, vi16 v, size_t n) { svst1_u16(first_lanes_16(n), (uint16_t*) p, v); }
UK_INLINE void store_i8(void* p, vi8 v, size_t n) { svst1_u8(first_lanes_8(n), (uint8_t*) p, v); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { svst1h_u32(first_lanes_32(n), p, v); }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { svst1b_u32(first_lanes_32(n), p, v); }
UK_INLINE void store_i16_u8(uint8_t* p, vi16 v, size_t n) { svst1b_u16(first_lanes_16(n), p, v); }
UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) { store_i32_u16(p, svreinterpret_u32_f16(svcvt_f16_f32_x(ALL, v)), n); }

UK_INLINE vi32 bits_f32(vf32 v) { return svreinterpret_u32_f32(v); }
UK_INLINE vf32 from_bits_f32(vi32 v) { return svreinterpret_f32_u32(v); }
UK_INLINE vi16 as_i16(vi32 v) { return svreinterpret_u16_u32(v); }
UK_INLINE vi16 pairs_i8(vi8 v) { return svreinterpret_u16_u8(v); }
UK_INLINE vi8 bytes_i16(vi16 v) { return svreinterpret_u8_u16(v); }
UK_INLINE vi32 as_i32(vi16 v) { return svreinterpret_u32_u16(v); }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return svcvt_f32_s32_x(ALL, svreinterpret_s32(v)); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return svreinterpret_u32(svcvt_s32_f32_x(ALL, round_f32(v))); }

UK_INLINE vf32 splat_f32(float x) { return svdup_n_f32(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return svadd_f32_x(ALL, a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return svsub_f32_x(ALL, a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return svmul_f32_x(ALL, a, b); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return svdiv_f32_x(ALL, a, b); }
UK_INLINE vf32 negate_f32(vf32 v) { return svneg_f32_x(ALL, v); }
UK_INLINE vf32 abs_f32(vf32 v) { return svabs_f32_x(ALL, v); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return svmin_f32_x(ALL, a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return svmax_f32_x(ALL, a, b); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return svmax_f32_x(ALL, a, b); }
UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) { return svmla_f32_x(ALL, c, a, b); }
UK_INLINE vf32 scale_f32(vf32 v, vi32 n) { return svscale_f32_x(ALL, v, svreinterpret_s32(n)); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return svcmplt_f32(ALL, a, b); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return svcmpuo_f32(ALL, v, v); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return svcmpuo_f32(ALL, a, b); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return svcmpeq_f32(ALL, a, b); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return svcmple_f32(ALL, a, b); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return svmin_f32_x(ALL, a, b); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return svsqrt_f32_x(ALL, v); }
UK_INLINE vf32 round_f32(vf32 v) { return svrintn_f32_x(ALL, v); }
UK_INLINE vf32 floor_f32(vf32 v) { return svrintm_f32_x(ALL, v); }
UK_INLINE vf32 ceil_f32(vf32 v) { return svrintp_f32_x(ALL, v); }
UK_INLINE vf32 trunc_f32(vf32 v) { return svrintz_f32_x(ALL, v); }
UK_INLINE float reduce_add_f32(vf32 v) { return svaddv_f32(ALL, v); }
UK_INLINE float reduce_min_f32(vf32 v) { return svminv_f32(ALL, v); }
UK_INLINE float reduce_max_f32(vf32 v) { return svmaxv_f32(ALL, v); }

UK_INLINE vi32 lane_index_i32(void) { return svindex_u32(0, 1); }
UK_INLINE vi32 splat_i32(uint32_t x) { return svdup_n_u32(x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return svadd_u32_x(ALL, a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return svsub_u32_x(ALL, a, b); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return svmul_u32_x(ALL, a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return svreinterpret_u32(svmin_s32_x(ALL, svreinterpret_s32(a), svreinterpret_s32(b))); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return svreinterpret_u32(svmax_s32_x(ALL, svreinterpret_s32(a), svreinterpret_s32(b))); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return svand_u32_x(ALL, a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return svorr_u32_x(ALL, a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return sveor_u32_x(ALL, a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return svlsl_n_u32_x(ALL, v, (uint32_t) bits); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return svlsr_n_u32_x(ALL, v, (uint32_t) bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return svreinterpret_u32(svasr_n_s32_x(ALL, svreinterpret_s32(v), (uint32_t) bits)); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return svcmpgt_s32(ALL, svreinterpret_s32(a), svreinterpret_s32(b)); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return svsel_u32(m, if_true, if_false); }
UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return svzip1_u32(a, b); }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return svzip2_u32(a, b); }
UK_INLINE bool any_32(mask32 m) { return svptest_any(svptrue_b32(), m); }
UK_INLINE int32_t reduce_add_i32(vi32 v) { return (int32_t) svaddv_u32(ALL, v); }
UK_INLINE int32_t reduce_min_s32(vi32 v) { return svminv_s32(ALL, svreinterpret_s32(v)); }
UK_INLINE int32_t reduce_max_s32(vi32 v) { return svmaxv_s32(ALL, svreinterpret_s32(v)); }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return svand_b_z(ALL, a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return svorr_b_z(ALL, a, b); }
UK_INLINE mask32 not_32(mask32 m) { return svnot_b_z(ALL, m); }
UK_INLINE vi32 lookup_i32(vi32 a, vi32 b, vi32 index) { return or_i32(svtbl_u32(a, index), svtbl_u32(b, sub_i32(index, splat_i32((uint32_t) LANES_32)))); }

UK_INLINE vi16 splat_i16(uint16_t x) { return svdup_n_u16(x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return svadd_u16_x(ALL, a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return svsub_u16_x(ALL, a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return svand_u16_x(ALL, a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return svorr_u16_x(ALL, a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return sveor_u16_x(ALL, a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return svlsl_n_u16_x(ALL, v, (uint16_t) bits); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return svlsr_n_u16_x(ALL, v, (uint16_t) bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return svreinterpret_u16(svasr_n_s16_x(ALL, svreinterpret_s16(v), (uint16_t) bits)); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return svcmpgt_s16(ALL, svreinterpret_s16(a), svreinterpret_s16(b)); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return svsel_u16(m, if_true, if_false); }
UK_INLINE vi16 lookup_i16(vi16 a, vi16 b, vi16 index) { return or_i16(svtbl_u16(a, index), svtbl_u16(b, sub_i16(index, splat_i16((uint16_t) LANES_16)))); }
UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) { return svmulh_u16_x(ALL, a, b); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return svmla_u16_x(ALL, c, a, b); }
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return svreinterpret_u16(svmin_s16_x(ALL, svreinterpret_s16(a), svreinterpret_s16(b))); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return svreinterpret_u16(svmax_s16_x(ALL, svreinterpret_s16(a), svreinterpret_s16(b))); }

UK_INLINE vi8 splat_i8(uint8_t x) { return svdup_n_u8(x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return svadd_u8_x(ALL, a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return sveor_u8_x(ALL, a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return svmin_u8_x(ALL, a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return svmax_u8_x(ALL, a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return svreinterpret_u8(svmin_s8_x(ALL, svreinterpret_s8(a), svreinterpret_s8(b))); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return svreinterpret_u8(svmax_s8_x(ALL, svreinterpret_s8(a), svreinterpret_s8(b))); }
UK_INLINE vi8 low_nibbles_u8(vi8 v) { return svand_n_u8_x(ALL, v, 15); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return svlsr_n_u8_x(ALL, v, 4); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return svzip1_u8(a, b); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return svzip2_u8(a, b); }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return svuzp1_u16(as_i16(clamp_s32(a, -32768, 32767)), as_i16(clamp_s32(b, -32768, 32767))); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return svuzp1_u8(bytes_i16(clamp_s16(a, -128, 127)), bytes_i16(clamp_s16(b, -128, 127))); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return svuzp1_u8(bytes_i16(clamp_s16(a, 0, 255)), bytes_i16(clamp_s16(b, 0, 255))); }

UK_INLINE vi32 dot4_s8(vi32 sum, vi32 a, vi32 b) {
  return svreinterpret_u32(svdot_s32(svreinterpret_s32(sum), svreinterpret_s8(a), svreinterpret_s8(b)));
}

UK_INLINE vi32 dot4_portable_s8(vi32 sum, vi32 a, vi32 b) { return dot4_s8(sum, a, b); }

UK_INLINE vi32 dot4_lane_s8(vi32 sum, vi32 a, vi32 b, int lane) {
  switch (lane) {
    case 0: return svreinterpret_u32(svdot_lane_s32(svreinterpret_s32(sum), svreinterpret_s8(a), svreinterpret_s8(b), 0));
    case 1: return svreinterpret_u32(svdot_lane_s32(svreinterpret_s32(sum), svreinterpret_s8(a), svreinterpret_s8(b), 1));
    case 2: return svreinterpret_u32(svdot_lane_s32(svreinterpret_s32(sum), svreinterpret_s8(a), svreinterpret_s8(b), 2));
    default: return svreinterpret_u32(svdot_lane_s32(svreinterpret_s32(sum), svreinterpret_s8(a), svreinterpret_s8(b), 3));
  }
}

UK_INLINE vf32 mul_add_lane_f32(vf32 a, vf32 b, int lane, vf32 c) {
  switch (lane) {
    case 0: return svmla_lane_f32(c, a, b, 0);
    case 1: return svmla_lane_f32(c, a, b, 1);
    case 2: return svmla_lane_f32(c, a, b, 2);
    default: return svmla_lane_f32(c, a, b, 3);
  }
}

// 64-bit offsets allow any stride, and fill half a vector at a time.
UK_INLINE vi32 gather_half(const void* p, size_t stride, size_t element_bytes, size_t first, size_t n) {
  const svbool_t lanes = svwhilelt_b64_u64(first, n);
  const svuint64_t offsets = svindex_u64(first * stride, stride);
  switch (element_bytes) {
    case 1: return svreinterpret_u32(svld1ub_gather_u64offset_u64(lanes, (const uint8_t*) p, offsets));
    case 2: return svreinterpret_u32(svld1uh_gather_u64offset_u64(lanes, (const uint16_t*) p, offsets));
    default: return svreinterpret_u32(svld1uw_gather_u64offset_u64(lanes, (const uint32_t*) p, offsets));
  }
}

UK_INLINE vi32 load_strided_i32(const void* p, size_t stride, size_t element_bytes, size_t n) {
  return svuzp1_u32(gather_half(p, stride, element_bytes, 0, n), gather_half(p, stride, element_bytes, LANES_32 / 2, n));
}
