#include "neondot.h"

UK_INLINE vi32 dot8x2_s8(vi32 sum, vi32 a, vi32 b) { return (vi32) vmmlaq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b); }
UK_INLINE vi32 dot4_portable_u8_s8(vi32 sum, vi32 a, vi32 b) { return (vi32) vusdotq_s32((int32x4_t) sum, (vi8) a, (int8x16_t) b); }
UK_INLINE vi8 load_halves_i8(const void* low, const void* high) { return vcombine_u8(vld1_u8((const uint8_t*) low), vld1_u8((const uint8_t*) high)); }
UK_INLINE vi32 unzip_even_i32(vi32 a, vi32 b) { return vuzp1q_u32(a, b); }
UK_INLINE vi32 unzip_odd_i32(vi32 a, vi32 b) { return vuzp2q_u32(a, b); }
UK_INLINE vi32 zip_first_i64(vi32 a, vi32 b) { return (vi32) vzip1q_u64((uint64x2_t) a, (uint64x2_t) b); }
UK_INLINE vi32 zip_second_i64(vi32 a, vi32 b) { return (vi32) vzip2q_u64((uint64x2_t) a, (uint64x2_t) b); }
