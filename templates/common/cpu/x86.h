#include <cpuid.h>

enum cpuid_register { EAX, EBX, ECX, EDX };

static inline bool cpuid_subleaf_has(unsigned leaf, unsigned subleaf, enum cpuid_register index, unsigned bit) {
  unsigned r[4];
  return __get_cpuid_count(leaf, subleaf, &r[EAX], &r[EBX], &r[ECX], &r[EDX]) && (r[index] >> bit & 1);
}

static inline bool cpuid_has(unsigned leaf, enum cpuid_register index, unsigned bit) {
  return cpuid_subleaf_has(leaf, 0, index, bit);
}

// Whether the operating system saves all the XCR0 components in `state_mask` on a context switch.
static inline bool system_saves(unsigned state_mask) {
  if (!cpuid_has(1, ECX, 27)) return false;
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return (low & state_mask) == state_mask;
}
