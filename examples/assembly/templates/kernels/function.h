// Start and end an ELF function.
#define BEGIN_FUNCTION(name) .text; .p2align 4; .globl name; .type name, %function; name:
#define END_FUNCTION(name) .size name, . - name
