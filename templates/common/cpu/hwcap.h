// Feature bits as the Linux auxiliary vector numbers them. Where a system has no equivalent they read as zero.
#if defined(__linux__)
#include <sys/auxv.h>

static inline bool hwcap_has(unsigned bit) { return getauxval(AT_HWCAP) >> bit & 1; }
static inline bool hwcap2_has(unsigned bit) { return getauxval(AT_HWCAP2) >> bit & 1; }

#elif defined(__APPLE__) && defined(__aarch64__)
#include <sys/sysctl.h>

static inline bool sysctl_has(const char* name) {
  int value = 0;
  size_t value_bytes = sizeof(value);
  return sysctlbyname(name, &value, &value_bytes, NULL, 0) == 0 && value != 0;
}

static inline bool hwcap_has(unsigned bit) { return bit == 20 && sysctl_has("hw.optional.arm.FEAT_DotProd"); }
static inline bool hwcap2_has(unsigned bit) { return bit == 13 && sysctl_has("hw.optional.arm.FEAT_I8MM"); }

#else
static inline bool hwcap_has(unsigned bit) { return (void) bit, false; }
static inline bool hwcap2_has(unsigned bit) { return (void) bit, false; }
#endif
