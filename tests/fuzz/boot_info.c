/* Input: physical memory. Byte 0 picks the protocol, and its information is at address 8. */
#include "rt/metal/parse/boot_info.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t magics[] = { MULTIBOOT_MAGIC, MULTIBOOT_2_MAGIC, PVH_MAGIC, 0 };
    static BootInfo info;
    Error err;
    PhysicalMemory memory = { (uintptr_t)data, size };
    if (!size || !boot_info_read(memory, magics[data[0] % COUNT_OF(magics)], 8, &info, &err))
        return 0;
    ASSERT(info.ram.count && info.ram.items[info.ram.count - 1].end <= PHYSICAL_LIMIT);
    for (size_t i = 0; i < info.ram.count; i++) {
        ASSERT(info.ram.items[i].start < info.ram.items[i].end);
        ASSERT(!i || info.ram.items[i - 1].end < info.ram.items[i].start);
    }
    for (const BootModule *m = info.modules; m < info.modules + info.module_count; m++) {
        ASSERT(m->place.start <= m->place.end && spans_cover(&info.ram, m->place));
        ASSERT(memchr(m->name, 0, sizeof m->name) && !strchr(m->name, '/'));
    }
    ASSERT(memchr(info.command_line, 0, sizeof info.command_line));
    return 0;
}
