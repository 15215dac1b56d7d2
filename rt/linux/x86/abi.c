/* The functions of rt/linux/syscall.h that C cannot express. */
#include "rt/linux/syscall.h"

__asm__(".pushsection .text\n"
        ".globl linux_signal_return\n"
        "linux_signal_return:\n"
        "    mov $15, %eax\n" /* rt_sigreturn */
        "    syscall\n"
        ".popsection");

__asm__(".pushsection .text\n"
        ".globl linux_clone\n"
        "linux_clone:\n"
        "    mov %rdx, %r10\n"
        "    mov $56, %eax\n" /* clone */
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    ret\n"
        "1:  xor %ebp, %ebp\n"
        "    pop %rax\n"
        "    pop %rdi\n"
        "    call *%rax\n"
        "    xor %edi, %edi\n"
        "    mov $60, %eax\n" /* exit, of this thread alone */
        "    syscall\n"
        ".popsection");
