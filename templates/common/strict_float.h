// Every C file of the library includes this first, and no public header does. The code is verified
// with each operation rounded once, to its own type, as IEEE 754 specifies. Under any other compiler
// options this header restores that, or stops the compilation.
#ifndef UK_STRICT_FLOAT_H
#define UK_STRICT_FLOAT_H

#if defined(__FAST_MATH__) || defined(_M_FP_FAST)
#error "-ffast-math and -Ofast change this library's results. Compile this file with -O2 -fno-fast-math."
#elif defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffinite-math-only changes this library's results. Compile this file with -fno-finite-math-only."
#elif defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "-funsafe-math-optimizations, -fassociative-math, -freciprocal-math and -fno-signed-zeros change this library's results. Compile this file without them."
// Method 16 differs from method 0 only for _Float16.
#elif defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "Excess precision (FLT_EVAL_METHOD is not 0) changes this library's results. On x86, compile this file with -msse2 -mfpmath=sse."
#endif

// No macro reveals the remaining options. ukgen and the CMake project override them on the command
// line, which costs no speed, and then define UKGEN_STRICT_FLAGS.
#if !defined(UKGEN_STRICT_FLAGS) && defined(__clang__)
#if defined(__x86_64__) || defined(__i386__) || defined(__riscv)
// The code generator ignores the first two pragmas under -ffp-contract=fast, -fno-honor-nans and
// -funsafe-math-optimizations, except in operations that may trap.
#pragma float_control(precise, on)
#pragma STDC FP_CONTRACT OFF
#pragma clang fp exceptions(maytrap)

#else
#pragma STDC FP_CONTRACT OFF

// On other targets no pragma overrides those options, so test what the optimizer does to unknown operands.
void uk_reject_unsafe_math(void) __attribute__((error(
    "an option of -ffast-math, such as -funsafe-math-optimizations, -freciprocal-math, "
    "-fno-signed-zeros or -fno-honor-nans, changes this library's results. Compile this file without it.")));

#define UK_BITS(x) ((union { float value; __UINT32_TYPE__ bits; }) {x}).bits
__attribute__((used)) static void uk_check_float_options(float x, float y, float z) {
  const int is_zero_sign_ignored = UK_BITS(x + 0.0f) == UK_BITS(x);
  const int is_reciprocal_used = UK_BITS(y / 3.0f) == UK_BITS(y * (1.0f / 3.0f));
  const int is_nan = z != z, is_infinite = z == 1.0f / 0.0f;
  if (__builtin_constant_p(is_zero_sign_ignored) || __builtin_constant_p(is_reciprocal_used) ||
      __builtin_constant_p(is_nan) || __builtin_constant_p(is_infinite)) {
    uk_reject_unsafe_math();
  }
#if defined(__aarch64__) && defined(__ELF__)
  // A multiplication and an addition take 8 bytes. Fused they take 4, and .skip gets a negative size.
  __asm__ volatile("1:" : "+w"(x), "+w"(y), "+w"(z));
  __asm__ volatile("2: .pushsection .uk_float_check, \"e\"\n"
                   ".skip 2b - 1b - 8 // -ffp-contract=fast changes this library's results. Compile this file without it.\n"
                   ".popsection" : : "w"(x * y + z));
#endif
}
#undef UK_BITS
#endif

#elif !defined(UKGEN_STRICT_FLAGS) && defined(__GNUC__)
// gcc contracts by default. Before version 12 it has no macros for the options of unsafe math.
#pragma GCC optimize("fp-contract=off", "no-single-precision-constant", "no-unsafe-math-optimizations")
#pragma GCC optimize("no-associative-math", "no-reciprocal-math", "signed-zeros")
#endif

// On Windows, gcc moves AVX registers to the stack as if it were aligned to more than 16 bytes (gcc bug
// 54412). These assembler macros substitute the unaligned instructions, which are as fast.
#if defined(_WIN64) && defined(__x86_64__) && !defined(__clang__)
#define UK_SUBSTITUTE(from, to) ".macro " from " operands:vararg\n" to " \\operands\n.endm\n"
__asm__(".ifndef .Luk_unaligned_moves\n.set .Luk_unaligned_moves, 1\n"
        UK_SUBSTITUTE("vmovaps", "vmovups") UK_SUBSTITUTE("vmovapd", "vmovupd") UK_SUBSTITUTE("vmovdqa", "vmovdqu")
        UK_SUBSTITUTE("vmovdqa32", "vmovdqu32") UK_SUBSTITUTE("vmovdqa64", "vmovdqu64") ".endif");
#endif

#endif
