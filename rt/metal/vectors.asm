; The way into and out of every interrupt and exception. It runs on a stack of the processor's own,
; so a thread's stack, with its red zone, is never written.

extern interrupt_dispatch, saved_vector_parts
global interrupt_stubs, idle_loop

section .text
bits 64

; 16 bytes for each vector. The processor pushes an error code for some, and these for the rest.
align 16
interrupt_stubs:
%assign vector 0
%rep 256
%if !(vector == 8 || (vector >= 10 && vector <= 14) || vector == 17 || vector == 21 || \
      vector == 29 || vector == 30)
    push 0
%endif
    push vector
    jmp near handle
    align 16, int3
%assign vector vector + 1
%endrep

; %1 with XSAVE, or else %2, on the running thread's vector state.
%macro vector_state 2
    mov rcx, [gs:8]
    mov eax, [saved_vector_parts]
    xor edx, edx
    test eax, eax
    jz %%old
    %1 [rcx]
    jmp %%done
%%old:
    %2 [rcx]
%%done:
%endmacro

; Builds a Registers. The handler switches threads by replacing that and the pointer at gs:8.
handle:
%macro each 2-*
%define instruction %1
%rep %0 - 1
%rotate 1
    instruction %1
%endrep
%endmacro
    each push, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rax, rbx, rcx, rdx, rsi, rdi
    cld
    vector_state xsave64, fxsave64
    mov rdi, rsp
    call interrupt_dispatch
    vector_state xrstor64, fxrstor64
    each pop, rdi, rsi, rdx, rcx, rbx, rax, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    add rsp, 16
    iretq

; What a processor with no thread runs. It needs no stack.
idle_loop:
    hlt
    jmp idle_loop

section .note.GNU-stack noalloc noexec nowrite progbits
