/* The parsers of bare metal, on what QEMU's firmware never hands over. */
#include "rt/metal/parse/acpi.h"
#include "rt/metal/parse/boot_info.h"
#include "rt/metal/parse/line_editor.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tests/metal/acpi_checksums.h"

static PhysicalMemory memory_of(Str bytes)
{
    return (PhysicalMemory){ (uintptr_t)test_exact(bytes.ptr, bytes.len).ptr, bytes.len };
}

TEST(metal_spans_agree_with_a_bitmap)
{
    SpanSet set = { 0 };
    uint64_t bits = 0;
    for (int step = 0; step < 2000; step++) {
        uint64_t start = (uint64_t)test_random_range(0, 54);
        Span span = { start, start + (uint64_t)test_random_range(0, 8) };
        uint64_t mask = (UINT64_C(1) << span.end) - (UINT64_C(1) << span.start);
        CHECK_EQ(spans_cover(&set, span), (bits & mask) == mask);
        bool adds = test_random() % 2;
        CHECK(adds ? spans_add(&set, span) : spans_remove(&set, span));
        bits = adds ? bits | mask : bits & ~mask;
        CHECK_EQ(set.count, __builtin_popcountll(bits & ~(bits << 1)));
    }
}

TEST(metal_spans_refuse_to_overflow)
{
    SpanSet set = { 0 };
    for (uint64_t i = 0; i < MAX_SPANS; i++)
        CHECK(spans_add(&set, (Span){ 4 * i, 4 * i + 3 }));
    CHECK(!spans_add(&set, (Span){ 5000, 5001 }) && !spans_remove(&set, (Span){ 1, 2 }));
    CHECK(spans_cover(&set, (Span){ 0, 3 }) && spans_add(&set, (Span){ 3, 4 }));
}

/* The three seeds describe one machine, which has a reserved MiB inside its RAM. */
TEST(metal_boot_protocols_agree)
{
    static const struct {
        uint32_t magic;
        const char *path;
    } seeds[] = { { MULTIBOOT_MAGIC, "tests/fuzz/corpus/boot_info/multiboot" },
                  { MULTIBOOT_2_MAGIC, "tests/fuzz/corpus/boot_info/multiboot-2" },
                  { PVH_MAGIC, "tests/fuzz/corpus/boot_info/pvh" } };
    static const Span ram[] = {
        { 0, 0x9FC00 }, { MIB, 32 * MIB }, { 33 * MIB, 64 * MIB }, { 4 * GIB, 5 * GIB }
    };
    static BootInfo info;
    Error err;
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        Str bytes = test_read_file(seeds[i].path);
        CHECK_OK(boot_info_read(memory_of(bytes), seeds[i].magic, 8, &info, &err), err);
        CHECK_EQ(info.ram.count, COUNT_OF(ram));
        CHECK_BYTES(info.ram.items, ram, sizeof ram);
        CHECK_STR(str_from_c(info.command_line), "run -p \"a b\"");
        CHECK_EQ(info.module_count, 1);
        CHECK_STR(str_from_c(info.modules[0].name), "c d.gguf");
        CHECK(info.modules[0].place.start == 8 * MIB && info.modules[0].place.end == 9 * MIB);
        for (size_t len = 0; len < bytes.len; len++)
            CHECK(!boot_info_read(memory_of(str_slice(bytes, 0, len)), seeds[i].magic, 8, &info,
                                  &err));
    }
}

static Acpi acpi;

static void read_seed(const char *path)
{
    Error err;
    CHECK_OK(acpi_read(memory_of(test_read_file(path)), 16, &acpi, &err), err);
    /* Of five entries, one is disabled and one repeats another. */
    CHECK_EQ(acpi.processor_count, 3);
    CHECK_BYTES(acpi.apic_ids, ((uint32_t[]){ 0, 2, 300 }), 12);
    CHECK(acpi.io_apic_count == 1 && acpi.io_apics[0].first_interrupt == 24);
    CHECK(acpi.isa[4].number == 20 && acpi.isa[4].active_low && acpi.isa[4].level);
    CHECK(acpi.virtio_count == 1 && acpi.virtio[0].address == 0xFEB00000);
}

TEST(metal_acpi_reads_both_kinds_of_hardware)
{
    read_seed("tests/fuzz/corpus/acpi/fixed-hardware");
    CHECK_EQ(acpi.timer_port, 0x608);
    CHECK(acpi.power[0].address == 0x604 && acpi.power[0].value == 0x3400);
    CHECK(acpi.power[1].address == 0x704 && acpi.power[1].value == 0x2400);
    read_seed("tests/fuzz/corpus/acpi/reduced-hardware");
    CHECK(acpi.power[0].in_memory && acpi.power[0].is_byte && acpi.power[0].value == 0x34);
    CHECK(!acpi.timer_port && !acpi.power[1].address);
}

TEST(metal_acpi_damage_leaves_a_plain_pc)
{
    enum { FIRST_ENTRY_LENGTH = 128 + 45 };
    PhysicalMemory memory = memory_of(test_read_file("tests/fuzz/corpus/acpi/fixed-hardware"));
    uint8_t *bytes = (uint8_t *)memory.origin;
    Error err;
    bytes[FIRST_ENTRY_LENGTH] = 0;
    CHECK(!acpi_read(memory, 16, &acpi, &err));
    CHECK_STR(str_from_c(err.text), "the ACPI table APIC is damaged");
    acpi_put_checksums_right(bytes, memory.size);
    CHECK(!acpi_read(memory, 16, &acpi, &err));
    CHECK_CONTAINS(err.text, "or lists too much");
    CHECK(!acpi.processor_count && acpi.io_apics[0].address == 0xFEC00000);
}

TEST(metal_acpi_forgives_the_checksum_of_aml_and_tells_of_a_far_table)
{
    enum { AML_CHECKSUM = 544 + 9, TOP_OF_FIRST_TABLE_ADDRESS = 64 + 39 };
    PhysicalMemory memory = memory_of(test_read_file("tests/fuzz/corpus/acpi/fixed-hardware"));
    uint8_t *bytes = (uint8_t *)memory.origin;
    Error err;
    bytes[AML_CHECKSUM]++;
    CHECK_OK(acpi_read(memory, 16, &acpi, &err), err);
    CHECK(acpi.processor_count == 3 && acpi.power[0].address == 0x604);
    bytes[TOP_OF_FIRST_TABLE_ADDRESS] = 1;
    acpi_put_checksums_right(bytes, memory.size);
    CHECK(!acpi_read(memory, 16, &acpi, &err));
    CHECK_STR(str_from_c(err.text), "the ACPI table APIC is missing or out of reach");
}

TEST(metal_command_line_holds_the_most_words_that_fit)
{
    static CommandLine line;
    char text[COMMAND_LINE_SIZE - 1];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = i % 2 ? ' ' : 'a';
    Error err;
    CHECK_OK(command_line_parse(str_make(text, sizeof text), &line, &err), err);
    CHECK_EQ(line.arguments.count, COMMAND_LINE_SIZE / 2);
    CHECK(!line.arguments.items[line.arguments.count]);
}

TEST(metal_line_editor_edits_like_a_terminal)
{
    static const char *const lines[] = { "Grüß\n", "nex\n", "" };
    Str keys = test_read_file("tests/fuzz/corpus/line_editor/keys");
    LineEditor editor = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < keys.len; i++) {
        if (line_editor_press(&editor, keys.ptr[i]).ready) {
            CHECK_STR(str_make(editor.line, editor.len), lines[count++]);
            editor.len = 0;
        }
    }
    CHECK_EQ(count, COUNT_OF(lines));
}
