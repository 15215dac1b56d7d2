#include "rt/nvidia/switches.h"

#include "rt/str.h"
#include "tests/harness.h"

TEST(nvidia_switches_are_read_as_they_are_written)
{
    for (int round = 0; round < 200; round++) {
        uint32_t switches = 0, parsed;
        for (int64_t n = round ? test_random_range(1, 60) : 0; n > 0; n--)
            switches = gpu_switches_with(switches, 1u << test_random() % GPU_SWITCH_COUNT);
        char text[GPU_SWITCHES_TEXT_SIZE];
        Error err;
        gpu_switches_format(switches, text);
        CHECK_OK(gpu_switches_parse(str_from_c(text), &parsed, &err), err);
        CHECK_EQ(parsed, switches);
    }
}

TEST(nvidia_switches_have_the_names_of_their_bits)
{
#define NAMED(name, text)                                                                          \
    {                                                                                              \
        GPU_##name, text                                                                           \
    }
    static const struct {
        uint32_t bit;
        const char *text;
    } all[GPU_SWITCH_COUNT] = {
        NAMED(DEFAULT_UVM, "default-uvm"),
        NAMED(BAR0_DOORBELL, "bar0-doorbell"),
        NAMED(UNCACHED_HOST, "uncached-host"),
        NAMED(NULL_COPY_PARAMETERS, "null-copy-parameters"),
        NAMED(COPY_CHANNEL, "copy-channel"),
        NAMED(PREFETCH_LAUNCH, "prefetch-launch"),
        NAMED(MINIMAL_DESCRIPTOR, "minimal-descriptor"),
        NAMED(HOST_DESCRIPTORS, "host-descriptors"),
        NAMED(MAPPED_DESCRIPTORS, "mapped-descriptors"),
        NAMED(EXTRA_SETUP, "extra-setup"),
        NAMED(PADDED_SHARED, "padded-shared"),
        NAMED(SMALL_SHARED_CONFIG, "small-shared-config"),
        NAMED(SPARE_BARRIER, "spare-barrier"),
        NAMED(FLUSH_BARRIERS, "flush-barriers"),
        NAMED(DRAIN_BARRIERS, "drain-barriers"),
        NAMED(INTEGER_MOVES, "integer-moves"),
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        char text[GPU_SWITCHES_TEXT_SIZE];
        gpu_switches_format(all[i].bit, text);
        CHECK_STR(str_from_c(text), all[i].text);
    }
}

TEST(nvidia_switches_refuse_bad_lists)
{
    static const char *const cases[][2] = {
        { "", "called ''" },
        { "extra-setup,", "called ''" },
        { "extra", "called 'extra'" },
        { "none,extra-setup", "called 'none'" },
        { "mapped-descriptors,host-descriptors", "host-descriptors and mapped-descriptors cannot" },
        { "copy-channel,null-copy-parameters", "null-copy-parameters and copy-channel cannot" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t switches;
        Error err;
        CHECK(!gpu_switches_parse(str_from_c(cases[i][0]), &switches, &err));
        CHECK_CONTAINS(err.text, cases[i][1]);
    }
}
