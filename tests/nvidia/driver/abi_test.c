/* Holds the simulator's numbers to layout.txt, which was taken from NVIDIA's headers. */
#include "tests/nvidia/driver/abi.h"

#include <stdlib.h>

#include "kernels/nvidia/image.h"
#include "rt/format.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tests/nvidia/driver/kernels.h"

typedef enum { IS_NUMBER, IS_STRUCT, IS_FIELD, IS_BITS } Kind;

static const struct {
    Kind kind;
    const char *name;
    uint32_t value; /* or a Place */
} entries[] = {
#define NUMBER(ours, theirs, ...) { IS_NUMBER, #theirs, (uint32_t)(ours) },
#define STRUCT(ours, theirs, ...) { IS_STRUCT, #theirs, ours },
#define FIELD(ours, member, ...)  { IS_FIELD, #member, ours },
#define BITS(ours, theirs, ...)   { IS_BITS, #theirs, ours },
#include "tests/nvidia/driver/abi_list.h"
};

/* As layout.txt has it. */
static void describe(Kind kind, uint32_t value, char *text, size_t size)
{
    Extent at = abi_extent(kind == IS_NUMBER ? NO_PLACE : (Place)value);
    if (kind == IS_NUMBER)
        format_text(text, size, "0x%X", value);
    else if (kind == IS_STRUCT)
        format_text(text, size, "%u", at.bits / 8);
    else if (kind == IS_BITS)
        format_text(text, size, "%u:%u", at.first_bit + at.bits - 1, at.first_bit);
    else if (at.bits)
        format_text(text, size, "%u+%u", at.first_bit / 8, at.bits / 8);
    else
        format_text(text, size, "-");
}

static void check_branch(Str lines, size_t column, Str version)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        Str line = str_take_until(&lines, '\n'), name = str_take_until(&line, ' ');
        Str theirs = str_take_until(&line, ' ');
        for (size_t skipped = 0; skipped < column && line.len; skipped++)
            theirs = str_take_until(&line, ' ');
        CHECK_MSG(str_ends_with(name, str_from_c(entries[i].name)),
                  "layout.txt has %.*s for %s: add what NVIDIA's headers say", STR_ARG(name),
                  entries[i].name);
        char ours[32];
        describe(entries[i].kind, entries[i].value, ours, sizeof ours);
        CHECK_MSG(str_equal_c(theirs, ours), "%.*s is %.*s in %.*s, but %s in the simulator",
                  STR_ARG(name), STR_ARG(theirs), STR_ARG(version), ours);
    }
    CHECK_EQ(lines.len, 0);
}

TEST(simulator_has_the_layouts_of_nvidias_headers)
{
    Str lines = test_read_file("tests/nvidia/driver/layout.txt");
    str_take_until(&lines, '\n');
    Str versions = str_take_until(&lines, '\n');
    CHECK_STR(str_take_until(&versions, ' '), "branches");
    size_t checked = 0, known = 0;
    while (versions.len) {
        Str version = str_take_until(&versions, ' ');
        CHECK(abi_choose_branch(strtoul((const char *)version.ptr, NULL, 10)));
        check_branch(lines, checked++, version);
    }
    for (uint64_t branch = 0; branch < 1000; branch++)
        known += abi_choose_branch(branch);
    CHECK_EQ(known, checked);
}

TEST(simulator_reads_the_cubins_as_the_build_did)
{
    static GpuImage image;
    Error err;
    if (!gpu_image_read(&image, &err))
        test_skip("%s", err.text);
    simulator_configure("");
    for (size_t rewritten, pass = 0; pass < 2; pass++) {
        for (const GpuProgram *p = image.programs; p < image.programs + image.count; p++) {
            const Kernel *kernel = sim_kernel_match(str_make(p->code, p->code_bytes));
            CHECK_MSG(kernel, "%s is in no cubin", p->name);
            CHECK_STR(kernel->facts.name, p->name);
            CHECK_EQ(kernel->facts.code.len, p->code_bytes);
            CHECK_EQ(kernel->facts.registers, p->registers);
            CHECK_EQ(kernel->facts.barriers, p->barriers);
            CHECK_EQ(kernel->facts.shared_bytes, p->shared_bytes);
            CHECK_EQ(kernel->facts.bank_bytes, PTX_PARAMETERS_AT + p->parameter_bytes);
        }
        CHECK_OK(gpu_image_rewrite_half_moves(&image, test_arena(), &rewritten, &err), err);
    }
}
