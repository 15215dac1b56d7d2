/* Input: physical memory, with the root of the tables at address 16. */
#include "rt/metal/parse/acpi.h"

#include <stdlib.h>

#include "tests/metal/acpi_checksums.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_memory(const uint8_t *bytes, size_t size, uint64_t root)
{
    static Acpi acpi;
    Error err;
    if (!acpi_read((PhysicalMemory){ (uintptr_t)bytes, size }, root, &acpi, &err))
        ASSERT(!acpi.found && !acpi.processor_count && !acpi.power[0].address);
    ASSERT(acpi.io_apic_count <= MAX_IO_APICS && acpi.virtio_count <= MAX_MMIO_DEVICES);
    for (size_t i = 0; i < acpi.processor_count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            ASSERT(acpi.apic_ids[earlier] != acpi.apic_ids[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_memory(data, size, 16);
    uint8_t *copy = malloc(size + !size);
    copy_bytes(copy, data, size);
    acpi_put_checksums_right(copy, size);
    try_memory(copy, size, 16);
    try_memory(copy, size, 0);
    free(copy);
    return 0;
}
