/* Where Linux starts us. We move to our own stack, so that `ulimit -s` does not matter. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl _start\n"
        "_start:\n"
        "    mov x29, #0\n"
        "    mov x19, sp\n"
        "    bl linux_reserve_stack\n"
        "    cbz x0, 1f\n"
        "    mov sp, x0\n"
        "1:  mov x0, x19\n"
        "    bl linux_main\n"
        ".popsection");
