/* Where Linux starts the program. The stack holds the argument count, the arguments, a null and
 * the environment. */
#include "boot/main.h"
#include "rt/linux/start.h"
#include "rt/platform.h"

typedef struct {
    size_t count;
    char *words[];
} InitialStack;

__asm__(".pushsection .text\n"
        ".globl _start\n"
        "_start:\n"
        "    xor %ebp, %ebp\n"
        "    mov %rsp, %rbx\n"
        "    and $-16, %rsp\n"
        "    call linux_reserve_stack\n" /* so that `ulimit -s` does not matter */
        "    test %rax, %rax\n"
        "    cmovnz %rax, %rsp\n"
        "    mov %rbx, %rdi\n"
        "    call linux_main\n"
        ".popsection");

_Noreturn void linux_main(InitialStack *stack)
{
    linux_adopt_environment(stack->words + stack->count + 1);
    linux_prepare_process();
    size_t count = stack->count ? stack->count - 1 : 0;
    os_exit(engine_main(count, (const char *const *)stack->words + 1));
}
