// Starts a program on QEMU's MPS2 boards, whose memory at address 0 holds the vector table.
#include <stdint.h>
#include <stdlib.h>

void _start(void);

static void handle_reset(void) {
#if defined(__ARM_FP)
  *(volatile uint32_t*) 0xE000ED88 |= 0xF << 20;  // CPACR: enables the FPU.
  __asm__ volatile("dsb\n\tisb");
#endif
  _start();
}

static void handle_fault(void) { _Exit(70); }

// The initial stack pointer, reset, NMI and HardFault.
__attribute__((used, section(".vectors"))) void (*const vector_table[])(void) = {(void (*)(void)) 0x20400000, handle_reset, handle_fault, handle_fault};
