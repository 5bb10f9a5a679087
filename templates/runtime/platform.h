// The operating system and compiler: allocation, atomics, threads, visibility and floating-point mode.
#ifndef UK_PLATFORM_H
#define UK_PLATFORM_H

#include "runtime/posix.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "always_inline.h"

#if defined(_WIN32) || defined(__CYGWIN__)
#define UK_INTERNAL  // PE has no symbol visibility.
#else
#define UK_INTERNAL __attribute__((visibility("hidden")))
#endif
#define uk_copy_bytes __builtin_memcpy
#define uk_fill_bytes __builtin_memset
#define uk_multiply_overflows __builtin_mul_overflow

#define uk_atomic_load(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define uk_atomic_store(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#if defined(UK_NO_THREADS)
// A Cortex-M0 has no atomic read-modify-write.
#define uk_atomic_add(pointer, value) (*(pointer) += (value))
#else
#define uk_atomic_exchange(pointer, value) __atomic_exchange_n(pointer, value, __ATOMIC_ACQ_REL)
#define uk_atomic_add(pointer, value) __atomic_add_fetch(pointer, value, __ATOMIC_ACQ_REL)
#define uk_atomic_compare_exchange(pointer, expected, value) \
  __atomic_compare_exchange_n(pointer, expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
#endif

#if __STDC_HOSTED__
#include <stdlib.h>
#define uk_get_environment getenv
#else
#define uk_get_environment(name) NULL
#endif

// Define UK_MALLOC and UK_FREE to name an allocator. Without a C library there is no other.
#if defined(UK_MALLOC)
void* UK_MALLOC(size_t bytes);
void UK_FREE(void* memory);
#elif __STDC_HOSTED__
#define UK_MALLOC malloc
#define UK_FREE free
#if defined(__linux__)
#define UK_HAS_HUGE_PAGES 1
#endif
#else
#define UK_MALLOC(bytes) ((void) (bytes), NULL)
#define UK_FREE(memory) ((void) (memory))
#endif

#define UK_ALIGNMENT 64

// Huge pages spare large packed weights their TLB misses. This is advice, so a failure does not matter.
static inline void uk_request_huge_pages(uint8_t* memory, size_t bytes) {
#if defined(UK_HAS_HUGE_PAGES)
  // <sys/mman.h> hides these under strict ISO modes. The alignment is a multiple of every page size.
  extern int madvise(void*, size_t, int);
  enum { HUGE_PAGE_ADVICE = 14, MIN_BYTES = 2 << 20, PAGE_BYTES = 1 << 16 };
  const size_t offset = -(uintptr_t) memory % PAGE_BYTES;
  if (bytes >= MIN_BYTES) madvise(memory + offset, (bytes - offset) / PAGE_BYTES * PAGE_BYTES, HUGE_PAGE_ADVICE);
#endif
  (void) memory, (void) bytes;
}

// aligned_alloc is missing from C99, Windows and older Android. The byte before the result holds its offset.
static inline void* uk_allocate_aligned(size_t bytes) {
  uint8_t* memory = bytes <= PTRDIFF_MAX - UK_ALIGNMENT ? UK_MALLOC(bytes + UK_ALIGNMENT) : NULL;
  if (memory == NULL) return NULL;
  uk_request_huge_pages(memory, bytes);
  const uint8_t offset = (uint8_t) (UK_ALIGNMENT - (uintptr_t) memory % UK_ALIGNMENT);
  memory[offset - 1] = offset;
  return memory + offset;
}

static inline void uk_free_aligned(void* memory) {
  if (memory != NULL) UK_FREE((uint8_t*) memory - ((uint8_t*) memory)[-1]);
}

// The thread's rounding and flush-to-zero modes. <fenv.h> would need libm.
#if defined(__SSE__)
#define UK_READ_FLOAT_MODE "stmxcsr %0" : "=m"
#define UK_WRITE_FLOAT_MODE "ldmxcsr %0" : : "m"
#elif defined(__aarch64__)
#define UK_READ_FLOAT_MODE "mrs %0, fpcr" : "=r"
#define UK_WRITE_FLOAT_MODE "msr fpcr, %0" : : "r"
#elif defined(__ARM_FP)
#define UK_READ_FLOAT_MODE "vmrs %0, fpscr" : "=r"
#define UK_WRITE_FLOAT_MODE "vmsr fpscr, %0" : : "r"
#elif defined(__riscv_flen)
#define UK_READ_FLOAT_MODE "frrm %0" : "=r"
#define UK_WRITE_FLOAT_MODE "fsrm %0" : : "r"
#else
#define UK_READ_FLOAT_MODE "" : "+r"
#define UK_WRITE_FLOAT_MODE "" : : "r"
#endif

static inline uintptr_t uk_get_float_mode(void) {
  uintptr_t mode = 0;
  __asm__ volatile(UK_READ_FLOAT_MODE(mode));
  return mode & UINT32_MAX;
}

static inline void uk_set_float_mode(uintptr_t mode) { __asm__ volatile(UK_WRITE_FLOAT_MODE(mode) : "memory"); }

#if __STDC_HOSTED__ && !defined(UK_NO_THREADS) && defined(_WIN32)
#define UK_HAS_THREADS 1
// <windows.h> would define macros such as `min` and `near` in every file. These declarations agree with it.
struct _RTL_SRWLOCK;
struct _RTL_CONDITION_VARIABLE;
struct _SECURITY_ATTRIBUTES;
#define UK_KERNEL32(type) __declspec(dllimport) type __stdcall
UK_KERNEL32(void) AcquireSRWLockExclusive(struct _RTL_SRWLOCK*);
UK_KERNEL32(unsigned char) TryAcquireSRWLockExclusive(struct _RTL_SRWLOCK*);
UK_KERNEL32(void) ReleaseSRWLockExclusive(struct _RTL_SRWLOCK*);
UK_KERNEL32(int) SleepConditionVariableSRW(struct _RTL_CONDITION_VARIABLE*, struct _RTL_SRWLOCK*, unsigned long, unsigned long);
UK_KERNEL32(void) WakeConditionVariable(struct _RTL_CONDITION_VARIABLE*);
UK_KERNEL32(void) WakeAllConditionVariable(struct _RTL_CONDITION_VARIABLE*);
UK_KERNEL32(int) SwitchToThread(void);
UK_KERNEL32(void*) CreateThread(struct _SECURITY_ATTRIBUTES*, size_t, unsigned long(__stdcall*)(void*), void*, unsigned long, unsigned long*);
UK_KERNEL32(unsigned long) WaitForSingleObject(void*, unsigned long);
UK_KERNEL32(int) CloseHandle(void*);
#define UK_INFINITE_TIMEOUT 0xFFFFFFFFul

// A slim reader/writer lock and a condition variable are each one pointer, initially null.
typedef void *uk_thread, *uk_mutex, *uk_condition;
#define UK_THREAD_FUNCTION unsigned long __stdcall
#define uk_start_thread(thread, function, argument) ((*(thread) = CreateThread(NULL, 0, function, argument, 0, NULL)) != NULL)
#define uk_join_thread(thread) (WaitForSingleObject(thread, UK_INFINITE_TIMEOUT), CloseHandle(thread))
#define uk_yield_thread SwitchToThread
#define uk_init_mutex(mutex) (*(mutex) = NULL)
#define uk_destroy_mutex(mutex) ((void) (mutex))
#define uk_lock_mutex(mutex) AcquireSRWLockExclusive((void*) (mutex))
#define uk_try_lock_mutex(mutex) TryAcquireSRWLockExclusive((void*) (mutex))
#define uk_unlock_mutex(mutex) ReleaseSRWLockExclusive((void*) (mutex))
#define uk_init_condition(condition) (*(condition) = NULL)
#define uk_destroy_condition(condition) ((void) (condition))
#define uk_wait_condition(condition, mutex) SleepConditionVariableSRW((void*) (condition), (void*) (mutex), UK_INFINITE_TIMEOUT, 0)
#define uk_signal_condition(condition) WakeConditionVariable((void*) (condition))
#define uk_broadcast_condition(condition) WakeAllConditionVariable((void*) (condition))
#define uk_register_fork_handler(handler) ((void) (handler), 0)

// Bare-metal newlib and WASI have a <pthread.h>, but no threads.
#elif __STDC_HOSTED__ && !defined(UK_NO_THREADS) && (defined(__unix__) || defined(__APPLE__)) && !defined(__wasm__)
#define UK_HAS_THREADS 1
#include <pthread.h>
#include <sched.h>
#include <signal.h>

typedef pthread_t uk_thread;
typedef pthread_mutex_t uk_mutex;
typedef pthread_cond_t uk_condition;
#define UK_THREAD_FUNCTION void*
#define uk_join_thread(thread) pthread_join(thread, NULL)
#define uk_yield_thread sched_yield
#define uk_init_mutex(mutex) pthread_mutex_init(mutex, NULL)
#define uk_destroy_mutex pthread_mutex_destroy
#define uk_lock_mutex pthread_mutex_lock
#define uk_try_lock_mutex(mutex) (pthread_mutex_trylock(mutex) == 0)
#define uk_unlock_mutex pthread_mutex_unlock
#define uk_init_condition(condition) pthread_cond_init(condition, NULL)
#define uk_destroy_condition pthread_cond_destroy
#define uk_wait_condition pthread_cond_wait
#define uk_signal_condition pthread_cond_signal
#define uk_broadcast_condition pthread_cond_broadcast
#define uk_register_fork_handler(handler) pthread_atfork(NULL, NULL, handler)

// The thread blocks asynchronous signals, so the application's own threads receive them.
static inline bool uk_start_thread(uk_thread* thread, void* (*function)(void*), void* argument) {
  const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof(synchronous) / sizeof(int); i++) sigdelset(&blocked, synchronous[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  const bool is_started = pthread_create(thread, NULL, function, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return is_started;
}
#endif

#endif
