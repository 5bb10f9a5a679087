#include "neonfp16.h"

UK_INLINE vi32 dot4_s8(vi32 sum, vi32 a, vi32 b) { return (vi32) vdotq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b); }
UK_INLINE vi32 dot4_portable_s8(vi32 sum, vi32 a, vi32 b) { return dot4_s8(sum, a, b); }

UK_INLINE vi32 dot4_lane_s8(vi32 sum, vi32 a, vi32 b, int lane) {
  switch (lane) {
    case 0: return (vi32) vdotq_laneq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b, 0);
    case 1: return (vi32) vdotq_laneq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b, 1);
    case 2: return (vi32) vdotq_laneq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b, 2);
    default: return (vi32) vdotq_laneq_s32((int32x4_t) sum, (int8x16_t) a, (int8x16_t) b, 3);
  }
}

UK_INLINE vi32 dot4_symmetric_s8(vi32 sum, vi32 a, vi32 b) { return dot4_s8(sum, a, b); }
