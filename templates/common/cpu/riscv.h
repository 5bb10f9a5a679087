#include "cpu/hwcap.h"

// Reads one key of riscv_hwprobe. False if the system call, new in Linux 6.4, or the key is unknown.
static inline bool read_hwprobe(int64_t key, uint64_t* value) {
#if defined(__linux__)
  struct {
    int64_t key;
    uint64_t value;
  } pair = {key, 0};
  // A direct system call, because C libraries declare syscall() only under feature macros.
  register long a0 __asm__("a0") = (long) &pair, pair_count __asm__("a1") = 1, cpu_count __asm__("a2") = 0;
  register long cpus __asm__("a3") = 0, flags __asm__("a4") = 0, number __asm__("a7") = 258;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(pair_count), "r"(cpu_count), "r"(cpus), "r"(flags), "r"(number) : "memory");
  *value = pair.value;
  return a0 == 0 && pair.key == key;
#else
  return (void) key, (void) value, false;
#endif
}

static inline bool hwprobe_has(int64_t key, unsigned bit) {
  uint64_t value;
  return read_hwprobe(key, &value) && (value >> bit & 1);
}

// Requests vtype 0xC0, which is e8, m1, ta, ma in RVV 1.0. RVV 0.7.1 reserves bit 7, and so sets
// vill, the sign bit. vsetvl has one encoding in both versions; .insn needs no assembler option.
static inline bool accepts_rvv_1_0_vtype(void) {
  long length, vtype;
  __asm__ volatile(".insn r 0x57, 7, 0x40, %0, zero, %2\n\tcsrr %1, 0xC21" : "=r"(length), "=r"(vtype) : "r"(0xC0L));
  return vtype == 0xC0;
}

// Some vendors' kernels set HWCAP's V for RVV 0.7.1, so that bit alone is not sufficient. It is
// still necessary: Linux clears it in a process that may not use vectors.
static inline bool has_rvv_1_0(void) {
  enum { KEY_IMA_EXT_0 = 4, IMA_V_BIT = 2 };
  uint64_t extensions;
  if (!hwcap_has('V' - 'A')) return false;
  return read_hwprobe(KEY_IMA_EXT_0, &extensions) ? extensions >> IMA_V_BIT & 1 : accepts_rvv_1_0_vtype();
}
