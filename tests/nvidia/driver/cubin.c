/* A cubin is ELF64, with sections named for each kernel and attribute records in .nv.info. */
#include "rt/str.h"
#include "tests/nvidia/driver/kernels.h"

/* Offsets in the file's header, a section's header and a symbol. */
enum { SECTIONS_AT = 40, SECTION_COUNT = 60, NAMES_INDEX = 62 };
enum { SECTION_BYTES = 64, SECTION_NAME = 0, SECTION_OFFSET = 24, SECTION_SIZE = 32 };
enum { SYMBOL_BYTES = 24, SYMBOL_SECTION = 6 };
enum { WITH_PAYLOAD = 4, REGISTER_COUNT = 0x2F, BARRIER_COUNT = 0x4C };

static size_t number_at(Str bytes, size_t offset, size_t size)
{
    size_t value = 0;
    memcpy(&value, str_slice(bytes, offset, offset + size).ptr, size);
    return value;
}

static size_t section_field(Str cubin, size_t index, size_t field, size_t size)
{
    return number_at(cubin, number_at(cubin, SECTIONS_AT, 8) + index * SECTION_BYTES + field, size);
}

/* Section 0 is empty, and stands for one that is absent. */
static Str section_bytes(Str cubin, size_t index)
{
    size_t offset = section_field(cubin, index, SECTION_OFFSET, 8);
    return str_slice(cubin, offset, offset + section_field(cubin, index, SECTION_SIZE, 8));
}

static Str section_name(Str cubin, size_t index)
{
    Str names = section_bytes(cubin, number_at(cubin, NAMES_INDEX, 2));
    names = str_skip(names, section_field(cubin, index, SECTION_NAME, 4));
    return str_take_until(&names, 0);
}

static size_t find_section(Str cubin, Str prefix, Str kernel)
{
    for (size_t i = 0; i < number_at(cubin, SECTION_COUNT, 2); i++) {
        Str name = section_name(cubin, i);
        if (str_take_prefix(&name, prefix) && str_equal(name, kernel))
            return i;
    }
    return 0;
}

static uint32_t size_of(Str cubin, Str prefix, Str kernel)
{
    return (uint32_t)section_field(cubin, find_section(cubin, prefix, kernel), SECTION_SIZE, 8);
}

/* Takes records up to the next with this attribute, which it gives whole. */
static bool take_attribute(Str *records, uint8_t attribute, Str *record)
{
    while (records->len) {
        size_t size = 4 + (records->ptr[0] == WITH_PAYLOAD ? number_at(*records, 2, 2) : 0);
        *record = str_slice(*records, 0, size);
        *records = str_skip(*records, size);
        if (record->ptr[1] == attribute)
            return true;
    }
    return false;
}

static uint32_t count_registers(Str cubin, size_t code_section)
{
    Str symbols = section_bytes(cubin, find_section(cubin, STR(".symtab"), STR("")));
    Str records = section_bytes(cubin, find_section(cubin, STR(".nv.info"), STR(""))), record;
    while (take_attribute(&records, REGISTER_COUNT, &record)) {
        size_t symbol = number_at(record, 4, 4);
        if (number_at(symbols, symbol * SYMBOL_BYTES + SYMBOL_SECTION, 2) == code_section)
            return (uint32_t)number_at(record, 8, 4);
    }
    return 0;
}

void sim_cubin_read(Str cubin, void (*found)(const SimulatorKernel *kernel))
{
    ASSERT(str_starts_with(cubin, STR("\177ELF\2\1")));
    for (size_t i = 0; i < number_at(cubin, SECTION_COUNT, 2); i++) {
        SimulatorKernel kernel = { .name = section_name(cubin, i) };
        if (!str_take_prefix(&kernel.name, STR(".text.")))
            continue;
        kernel.code = section_bytes(cubin, i);
        kernel.registers = count_registers(cubin, i);
        ASSERT(kernel.registers);
        kernel.shared_bytes = size_of(cubin, STR(".nv.shared."), kernel.name);
        kernel.bank_bytes = size_of(cubin, STR(".nv.constant0."), kernel.name);
        Str records = section_bytes(cubin, find_section(cubin, STR(".nv.info."), kernel.name));
        Str record;
        if (take_attribute(&records, BARRIER_COUNT, &record))
            kernel.barriers = (uint32_t)number_at(record, 2, 2);
        found(&kernel);
    }
}
