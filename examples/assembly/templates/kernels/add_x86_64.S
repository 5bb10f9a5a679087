#include "function.h"

// void add_avx(size_t count [rdi], const float* a [rsi], const float* b [rdx], float* sum [rcx])
BEGIN_FUNCTION(add_avx)
  xor %eax, %eax               // The index.
  mov %rdi, %r8
  and $-8, %r8                 // The count in whole vectors.
  jz 2f
1:
  vmovups (%rsi,%rax,4), %ymm0
  vaddps (%rdx,%rax,4), %ymm0, %ymm0
  vmovups %ymm0, (%rcx,%rax,4)
  add $8, %rax
  cmp %r8, %rax
  jb 1b
  vzeroupper
2:
  cmp %rdi, %rax
  jae 3f
  vmovss (%rsi,%rax,4), %xmm0
  vaddss (%rdx,%rax,4), %xmm0, %xmm0
  vmovss %xmm0, (%rcx,%rax,4)
  inc %rax
  jmp 2b
3:
  ret
END_FUNCTION(add_avx)
