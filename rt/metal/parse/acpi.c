#include "rt/metal/parse/acpi.h"

#include "rt/str.h"

enum { HEADER_SIZE = 36, OLD_ROOT_SIZE = 20, MAX_TABLES = 1024, MAX_TABLE_SIZE = 16 << 20 };
enum { SPACE_MEMORY = 0, SPACE_PORTS = 1 };

static bool sums_to_zero(Str bytes)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < bytes.len; i++)
        sum = (uint8_t)(sum + bytes.ptr[i]);
    return sum == 0;
}

static bool is_root(PhysicalMemory memory, uint64_t address)
{
    Str root;
    return physical_read(memory, address, OLD_ROOT_SIZE, &root) &&
           str_starts_with(root, STR("RSD PTR ")) && sums_to_zero(root);
}

static uint64_t find_root(PhysicalMemory memory)
{
    Str segment;
    uint64_t data = physical_read(memory, 0x40E, 2, &segment) ? 16 * table_field(segment, 0, 2) : 0;
    const Span areas[] = { { data, data ? data + KIB : 0 }, { 0xE0000, 0x100000 } };
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        for (uint64_t at = areas[i].start; at < MIN(areas[i].end, memory.size); at += 16)
            if (is_root(memory, at))
                return at;
    return 0;
}

static bool has_name(PhysicalMemory memory, uint64_t address, const char *name)
{
    Str found;
    return physical_read(memory, address, 4, &found) && str_equal_c(found, name);
}

static bool read_table(PhysicalMemory memory, uint64_t address, const char *name, Str *out,
                       Error *err)
{
    if (!physical_read(memory, address, HEADER_SIZE, out))
        return fail(err, "the ACPI table %s is out of reach", name);
    uint64_t size = table_field(*out, 4, 4);
    /* Firmware patches its AML at start-up, and may not sum it again. It is only searched. */
    bool is_aml = str_equal_c(STR("DSDT"), name);
    return (has_name(memory, address, name) && size >= HEADER_SIZE && size <= MAX_TABLE_SIZE &&
            physical_read(memory, address, size, out) && (is_aml || sums_to_zero(*out))) ||
           fail(err, "the ACPI table %s is damaged", name);
}

/* ---- Processors and interrupts ---- */

static bool add_processor(Acpi *acpi, uint64_t id, uint64_t flags)
{
    enum { ENABLED = 1 };
    for (size_t i = 0; i < acpi->processor_count; i++)
        if (acpi->apic_ids[i] == id)
            return true;
    if (!(flags & ENABLED))
        return true;
    if (acpi->processor_count == MAX_PROCESSORS)
        return false;
    acpi->apic_ids[acpi->processor_count++] = (uint32_t)id;
    return true;
}

static bool read_controller(Str entry, Acpi *acpi)
{
    enum { LOCAL_APIC = 0, IO_APIC = 1, OVERRIDE = 2, LOCAL_X2APIC = 9 };
    uint64_t source = table_field(entry, 3, 1), flags = table_field(entry, 8, 2);
    switch (entry.ptr[0]) {
    case LOCAL_APIC:
        return entry.len >= 8 && add_processor(acpi, source, table_field(entry, 4, 4));
    case LOCAL_X2APIC:
        return entry.len >= 16 && add_processor(acpi, table_field(entry, 4, 4), flags);
    case IO_APIC:
        if (entry.len < 12 || acpi->io_apic_count == MAX_IO_APICS)
            return false;
        acpi->io_apics[acpi->io_apic_count++] =
            (IoApic){ (uint32_t)table_field(entry, 4, 4), (uint32_t)table_field(entry, 8, 4) };
        return true;
    case OVERRIDE:
        if (entry.len >= 10 && source < ISA_INTERRUPTS)
            acpi->isa[source] = (InterruptLine){ (uint32_t)table_field(entry, 4, 4),
                                                 (flags & 3) == 3, (flags >> 2 & 3) == 3 };
        return entry.len >= 10;
    default:
        return true;
    }
}

static bool read_controllers(Str table, Acpi *acpi, Error *err)
{
    Str entry;
    bool ok = str_take(&table, HEADER_SIZE + 8, &entry);
    acpi->io_apic_count = 0;
    while (ok && table.len)
        ok = str_take(&table, table_field(table, 1, 1), &entry) && entry.len >= 2 &&
             read_controller(entry, acpi);
    return ok || fail(err, "the ACPI table APIC is damaged, or lists too much");
}

/* ---- AML ---- */

/* Moves *in past the next place that holds the pattern. */
static bool skip_past(Str *in, Str pattern)
{
    size_t at = str_find(*in, pattern);
    if (at != STR_NOT_FOUND)
        *in = str_skip(*in, at + pattern.len);
    return at != STR_NOT_FOUND;
}

static bool take_small_constant(Str *aml, uint8_t *out)
{
    enum { BYTE_PREFIX = 0x0A };
    return str_take_u8(aml, out) && (*out <= 1 || (*out == BYTE_PREFIX && str_take_u8(aml, out)));
}

/* Name(_S5_, Package { a, b, ... }): the two sleep types that mean "off". */
static bool find_sleep_types(Str aml, uint8_t types[2])
{
    uint8_t lead, count;
    Str more_length;
    return skip_past(&aml, STR("_S5_\x12")) && str_take_u8(&aml, &lead) &&
           str_take(&aml, lead >> 6, &more_length) && str_take_u8(&aml, &count) &&
           take_small_constant(&aml, &types[0]) &&
           (count < 2 || take_small_constant(&aml, &types[1]));
}

/* A device with this id, whose resources are one Memory32Fixed and one extended Interrupt. */
static void find_virtio_devices(Str aml, Acpi *acpi)
{
    enum { NEARBY = 128 };
    while (acpi->virtio_count < MAX_MMIO_DEVICES && skip_past(&aml, STR("LNRO0005"))) {
        Str range = str_slice(aml, 0, MIN(aml.len, (size_t)NEARBY)), line = range;
        if (skip_past(&range, STR("\x86\x09\x00")) && range.len >= 9 &&
            skip_past(&line, STR("\x89\x06\x00")) && line.len >= 6)
            acpi->virtio[acpi->virtio_count++] =
                (MmioPlace){ table_field(range, 1, 4), (uint32_t)table_field(line, 2, 4) };
    }
}

/* ---- Fixed hardware ---- */

/* From the extended field, which is a generic address, or else from the old one. */
static uint16_t port_in(Str table, size_t old, size_t extended)
{
    uint64_t port = table_field(table, extended + 4, 8);
    if (!port || table_field(table, extended, 1) != SPACE_PORTS)
        port = table_field(table, old, 4);
    return port <= UINT16_MAX ? (uint16_t)port : 0;
}

static bool read_hardware(PhysicalMemory memory, Str table, Acpi *acpi, Error *err)
{
    enum { REDUCED_HARDWARE = 1 << 20, SLEEP_CONTROL = 244 };
    bool reduced = table_field(table, 112, 4) & REDUCED_HARDWARE;
    acpi->timer_port = reduced ? 0 : port_in(table, 76, 208);

    Str aml;
    uint64_t extended = table_field(table, 140, 8);
    if (!read_table(memory, extended ? extended : table_field(table, 40, 4), "DSDT", &aml, err))
        return false;
    acpi->virtio_count = 0;
    find_virtio_devices(aml, acpi);

    uint8_t types[2] = { 0 };
    if (!find_sleep_types(aml, types))
        return true;
    uint64_t space = table_field(table, SLEEP_CONTROL, 1);
    if (reduced && space <= SPACE_PORTS)
        acpi->power[0] =
            (PowerSwitch){ table_field(table, SLEEP_CONTROL + 4, 8),
                           (uint16_t)((types[0] & 7) << 2 | 1 << 5), space == SPACE_MEMORY, true };
    for (size_t i = 0; i < 2 && !reduced; i++)
        acpi->power[i] = (PowerSwitch){ .address = port_in(table, 64 + 4 * i, 172 + 12 * i),
                                        .value = (uint16_t)((types[i] & 7) << 10 | 1 << 13) };
    return true;
}

static bool read_tables(PhysicalMemory memory, uint64_t address, Acpi *acpi, Error *err)
{
    Str root, list, entry, table;
    if (!is_root(memory, address) || !physical_read(memory, address, OLD_ROOT_SIZE, &root) ||
        (root.ptr[15] >= 2 && !physical_read(memory, address, HEADER_SIZE, &root)))
        return fail(err, "the root of the ACPI tables is damaged");
    uint64_t extended = table_field(root, 24, 8);
    if (!read_table(memory, extended ? extended : table_field(root, 16, 4),
                    extended ? "XSDT" : "RSDT", &list, err))
        return false;
    list = str_skip(list, HEADER_SIZE);
    for (size_t n = 0; n < MAX_TABLES && str_take(&list, extended ? 8 : 4, &entry); n++) {
        uint64_t at = table_field(entry, 0, entry.len);
        if (has_name(memory, at, "APIC") &&
            !(read_table(memory, at, "APIC", &table, err) && read_controllers(table, acpi, err)))
            return false;
        if (has_name(memory, at, "FACP") && !(read_table(memory, at, "FACP", &table, err) &&
                                              read_hardware(memory, table, acpi, err)))
            return false;
    }
    return acpi->processor_count || fail(err, "the ACPI table APIC is missing or out of reach");
}

static void describe_plain_pc(Acpi *acpi)
{
    memset(acpi, 0, sizeof *acpi);
    acpi->io_apics[acpi->io_apic_count++].address = 0xFEC00000;
    for (uint32_t i = 0; i < ISA_INTERRUPTS; i++)
        acpi->isa[i].number = i;
}

bool acpi_read(PhysicalMemory memory, uint64_t root, Acpi *out, Error *err)
{
    describe_plain_pc(out);
    if (!root)
        root = find_root(memory);
    out->found = root != 0;
    if (!root || read_tables(memory, root, out, err))
        return true;
    describe_plain_pc(out);
    return false;
}
