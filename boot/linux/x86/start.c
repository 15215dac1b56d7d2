/* Where Linux starts us. We move to our own stack, so that `ulimit -s` does not matter. */
__asm__(".pushsection .text\n"
        ".globl _start\n"
        "_start:\n"
        "    xor %ebp, %ebp\n"
        "    mov %rsp, %rbx\n"
        "    and $-16, %rsp\n"
        "    call linux_reserve_stack\n"
        "    test %rax, %rax\n"
        "    cmovnz %rax, %rsp\n"
        "    mov %rbx, %rdi\n"
        "    call linux_main\n"
        ".popsection");
