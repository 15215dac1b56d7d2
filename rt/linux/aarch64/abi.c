/* The functions of rt/linux/syscall.h that C cannot express. */
#include "rt/linux/syscall.h"

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl linux_signal_return\n"
        "linux_signal_return:\n"
        "    mov x8, #139\n" /* rt_sigreturn */
        "    svc #0\n"
        ".popsection");

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl linux_clone\n"
        "linux_clone:\n"
        "    mov x4, x2\n"
        "    mov x8, #220\n" /* clone */
        "    svc #0\n"
        "    cbz x0, 1f\n"
        "    ret\n"
        "1:  mov x29, #0\n"
        "    ldp x1, x0, [sp], #16\n"
        "    blr x1\n"
        "    dmb ish\n" /* whoever sees the kernel clear the word also sees our writes */
        "    mov x0, #0\n"
        "    mov x8, #93\n" /* exit, of this thread alone */
        "    svc #0\n"
        ".popsection");
