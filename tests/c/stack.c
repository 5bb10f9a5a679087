// Runs operators.c, compiled with -Dmain=run_operators, and prints the most stack that it used.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { STACK_BYTES = 1 << 23, FILL_BYTE = 0xA5 };

int run_operators(void);

static _Alignas(4096) unsigned char stack[STACK_BYTES];

static void* run_thread(void* result) {
  run_operators();
  size_t index = 0;
  while (stack[index] == FILL_BYTE) index++;
  *(size_t*) result = (size_t) ((unsigned char*) __builtin_frame_address(0) - &stack[index]);
  return NULL;
}

int main(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  size_t used_bytes;
  memset(stack, FILL_BYTE, sizeof(stack));
  if (pthread_attr_init(&attributes) || pthread_attr_setstack(&attributes, stack, sizeof(stack)) ||
      pthread_create(&thread, &attributes, run_thread, &used_bytes) || pthread_join(thread, NULL)) {
    return 1;
  }
  printf("stack bytes: %zu\n", used_bytes);
  return 0;
}
