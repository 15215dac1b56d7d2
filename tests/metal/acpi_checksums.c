#include "tests/metal/acpi_checksums.h"

#include "rt/metal/parse/spans.h"
#include "rt/str.h"

void acpi_put_checksums_right(uint8_t *memory, size_t size)
{
    static const Str names[] = { STR_INIT("RSDT"), STR_INIT("XSDT"), STR_INIT("APIC"),
                                 STR_INIT("FACP"), STR_INIT("DSDT") };
    for (size_t at = 0; at + 20 <= size; at += 16) {
        Str rest = str_make(memory + at, size - at);
        bool is_root = str_starts_with(rest, STR("RSD PTR "));
        uint64_t len = is_root ? 20 : table_field(rest, 4, 4);
        if (len > rest.len ||
            !(is_root || str_is_among(str_slice(rest, 0, 4), names, COUNT_OF(names))))
            continue;
        uint8_t sum = 0;
        for (size_t i = 0; i < len; i++)
            sum = (uint8_t)(sum + rest.ptr[i]);
        memory[at + (is_root ? 8 : 9)] -= sum;
    }
}
