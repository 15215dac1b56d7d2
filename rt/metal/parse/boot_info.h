/* What a boot loader hands over, by Multiboot, Multiboot 2 or PVH. */
#ifndef RT_METAL_PARSE_BOOT_INFO_H
#define RT_METAL_PARSE_BOOT_INFO_H

#include "rt/metal/parse/command_line.h"
#include "rt/metal/parse/spans.h"

enum { MULTIBOOT_MAGIC = 0x2BADB002, MULTIBOOT_2_MAGIC = 0x36D76289, PVH_MAGIC = 0x336EC578 };
enum { MAX_MODULES = 64, MODULE_NAME_SIZE = 256 };

/* Memory from here on is not used: these addresses are for os_reserve. */
#define PHYSICAL_LIMIT (UINT64_C(1) << 46)

typedef struct {
    Span place;                  /* inside ram */
    char name[MODULE_NAME_SIZE]; /* the last word of its string, less any folder; may be empty */
} BootModule;

/* All copies, but for the modules' contents and the ACPI root. */
typedef struct {
    SpanSet ram;
    BootModule modules[MAX_MODULES];
    size_t module_count;
    char command_line[COMMAND_LINE_SIZE]; /* without the image's own name */
    uint64_t acpi_root;                   /* 0 if the loader does not say */
} BootInfo;

MUST_USE bool boot_info_read(PhysicalMemory memory, uint32_t magic, uint64_t address, BootInfo *out,
                             Error *err);

#endif
