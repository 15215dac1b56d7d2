; Where a boot loader starts us, in 32-bit protected mode, and where the other processors start, in
; real mode. Both lead to long mode and to C.

extern metal_main, processor_main, processor_first_stack, page_table_root
extern image_start, bss_start, image_end
global _start, trampoline_start, trampoline_end

CODE_64 equ 0x08
DATA    equ 0x10
CODE_32 equ 0x18

SERIAL_DATA   equ 0x3F8
SERIAL_STATUS equ 0x3FD
DEBUG_EXIT    equ 0xF4

PVH_MAGIC equ 0x336EC578
MARK      equ 0x5AA5C33C

section .boot_headers progbits alloc noexec nowrite align=8

; It gives addresses, since a Multiboot loader need not read 64-bit ELF.
multiboot:
.MAGIC equ 0x1BADB002
.FLAGS equ 1 << 0 | 1 << 1 | 1 << 16 ; modules on pages, a memory map, addresses
    dd .MAGIC, .FLAGS, -(.MAGIC + .FLAGS)
    dd multiboot, image_start, bss_start, image_end, _start

; Under UEFI only this version says where the ACPI tables are.
align 8, db 0
multiboot_2:
.MAGIC equ 0xE85250D6
.SIZE  equ .end - multiboot_2
    dd .MAGIC, 0, .SIZE, (1 << 32) - (.MAGIC + .SIZE)
    dd 0, 8 ; no tags but the last
.end:

; Each is marked as accessed, or the processor would write to this page.
descriptors:
    dq 0, 0x00AF9B000000FFFF, 0x00CF93000000FFFF, 0x00CF9B000000FFFF
.end:
descriptor_table:
    dw descriptors.end - descriptors - 1
    dd descriptors

old_processor: db 13, 10, "engine: this processor lacks long mode or no-execute pages", 13, 10, 0
little_memory: db 13, 10, "engine: too little memory to hold the program itself", 13, 10, 0

section .note.pvh note alloc noexec nowrite align=4
    dd 4, 8, 18 ; XEN_ELFNOTE_PHYS32_ENTRY
    db "Xen", 0
    dq pvh_start

; Copied to a page below 1 MiB, so it finds its own bytes through cs.
section .boot16 progbits alloc exec nowrite align=1
bits 16
trampoline_start:
    cli
    mov ax, cs
    mov ds, ax
    mov word [.scratch], descriptors.end - descriptors - 1
    mov dword [.scratch + 2], descriptors
    o32 lgdt [.scratch]
    mov eax, 1 ; protected mode, and the caches on
    mov cr0, eax
    jmp dword CODE_32:other_processor
.scratch equ 0x800
trampoline_end:

section .boot32 progbits alloc exec nowrite align=1
bits 32
pvh_start:
    mov eax, PVH_MAGIC
; eax names the protocol, and ebx points to its information. They wait in ebp and esp: there is no
; stack until the memory for it is known to exist.
_start:
    cli
    cld
    mov ebp, eax
    mov esp, ebx
    lgdt [descriptor_table]

    mov esi, old_processor
    mov eax, 0x80000000
    cpuid
    cmp eax, 0x80000001
    jb refuse
    mov eax, 0x80000001
    cpuid
    not edx
    test edx, 1 << 29 | 1 << 20
    jnz refuse

    mov esi, little_memory
    cmp dword [last_loaded_word], MARK
    jne refuse
    mov dword [image_end - 4], MARK
    cmp dword [image_end - 4], MARK
    jne refuse

    mov edi, bss_start
    mov ecx, image_end
    sub ecx, edi
    xor eax, eax
    rep stosb

    ; The first 4 GiB at their own addresses, until paging_start knows what is there.
    mov dword [first_tables], first_tables + 0x1000 + 3
%assign gib 0
%rep 4
    mov dword [first_tables + 0x1000 + 8 * gib], first_tables + 0x2000 + 0x1000 * gib + 3
%assign gib gib + 1
%endrep
    mov edi, first_tables + 0x2000
    mov eax, 0x83 ; present, writable, large
.next_page:
    mov [edi], eax
    add edi, 8
    add eax, 2 << 20
    jnc .next_page

    mov ebx, esp
    mov eax, first_tables
    xor esi, esi
    jmp enter_long_mode

other_processor:
    mov eax, DATA
    mov ds, eax
    mov eax, [page_table_root]
    mov esi, 1

; eax: the page tables. esi: 0 on the first processor, where ebp and ebx are metal_main's arguments.
enter_long_mode:
    mov cr3, eax
    mov eax, 1 << 5 | 1 << 6 | 1 << 9 | 1 << 10 ; PAE, machine checks, SSE and its exceptions
    mov cr4, eax
    mov ecx, 0xC0000080 ; EFER
    rdmsr
    or eax, 1 << 8 | 1 << 11 ; long mode, no-execute
    wrmsr
    mov eax, 1 << 31 | 1 << 16 | 1 << 5 | 1 << 1 | 1 ; paging, write protection, a native FPU
    mov cr0, eax
    jmp CODE_64:long_mode

; Prints the line at esi, and ends with status 1.
refuse:
    mov dx, SERIAL_STATUS
    in al, dx
    test al, 0x20
    jz refuse
    mov dx, SERIAL_DATA
    mov al, [esi]
    out dx, al
    inc esi
    cmp byte [esi], 0
    jne refuse
    mov eax, 1
    cpuid
    test ecx, ecx ; the top bit: under a hypervisor
    jns .halt
    mov al, 1
    out DEBUG_EXIT, al
.halt:
    hlt
    jmp .halt

section .text
bits 64
long_mode:
    mov eax, DATA
    mov ds, eax
    mov es, eax
    mov ss, eax
    test esi, esi
    jnz .other
    mov esp, first_stack.top
    mov edi, ebp
    mov esi, ebx
    call metal_main
.other:
    mov rsp, [processor_first_stack]
    call processor_main

; A PVH loader puts a module at the top of memory, even if it then reaches down over the image.
section .last_word progbits alloc noexec write align=4
last_loaded_word:
    dd MARK

section .bss align=4096
first_tables:
    resb 6 * 0x1000
first_stack:
    resb 96 * 1024
.top:

section .note.GNU-stack noalloc noexec nowrite progbits
