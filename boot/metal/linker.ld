/* The file is a flat copy of memory from image_start to bss_start, as Multiboot's address fields
 * need. Code has pages of its own. The stub comes first, so that it runs in the least of memories. */
ENTRY(_start)

PHDRS {
    headers   PT_LOAD FLAGS(4);
    code      PT_LOAD FLAGS(5);
    constants PT_LOAD FLAGS(4);
    data      PT_LOAD FLAGS(6);
    note      PT_NOTE FLAGS(4);
}

SECTIONS {
    . = 0x100000;
    image_start = .;
    .boot_headers : { KEEP(*(.boot_headers)) } :headers
    .note.pvh : { KEEP(*(.note.pvh)) } :headers :note

    . = ALIGN(4096);
    code_start = .;
    .boot16 : { *(.boot16) } :code
    .boot32 : { *(.boot32) } :code
    .text : { *(.text .text.*) } :code

    . = ALIGN(4096);
    code_end = .;
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.*) } :constants

    . = ALIGN(4096);
    data_start = .;
    .data : { *(.data .data.* .got .got.plt) *(.last_word) } :data
    bss_start = .;
    .bss : { *(.bss .bss.* COMMON) . = ALIGN(4096); } :data
    image_end = .;

    /DISCARD/ : { *(.comment .note .note.* .eh_frame) }
}
