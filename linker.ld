/* A static executable with three segments: constants, code and data. None is both writable and
 * executable, and all code is in .text, where the opcode audit reads it. */
ENTRY(_start)

PHDRS {
    constants PT_LOAD FILEHDR PHDRS FLAGS(4);
    code      PT_LOAD FLAGS(5);
    data      PT_LOAD FLAGS(6);
    stack     PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = 0x400000 + SIZEOF_HEADERS;
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.*) } :constants

    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .text : { *(.text .text.*) } :code

    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .data : { *(.data .data.* .got .got.plt) } :data
    .bss : { *(.bss .bss.* COMMON) } :data

    /DISCARD/ : { *(.comment .note .note.* .eh_frame) }
}
