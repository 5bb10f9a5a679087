#ifndef UK_ALWAYS_INLINE_H
#define UK_ALWAYS_INLINE_H

// For scalar helpers of kernels. Under `#pragma GCC optimize`, gcc inlines no other function into a
// kernel that calls `interleave()`, because their optimization options differ.
#define UK_ALWAYS_INLINE static inline __attribute__((always_inline))

#endif
