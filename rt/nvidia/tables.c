#include "rt/nvidia/tables.h"

#include "rt/format.h"
#include "rt/str.h"

/* clang-format off */
static const DriverBranch branches[] = {
    /*     name  schedule  memory  copy  UVM   length */
    { 535, 132,  2,        436,    32,   32,   true },
    { 550, 132,  2,        444,    64,   256,  true },
    { 570, 132,  2,        460,    64,   256,  true },
    { 575, 132,  3,        460,    64,   256,  true },
    { 580, 132,  3,        1028,   64,   256,  true },
    { 590, 132,  3,        1028,   64,   256,  false },
    { 595, 68,   3,        1028,   64,   256,  false },
};
/* clang-format on */

static const uint16_t hopper_shared_kib[] = { 0, 8, 16, 32, 64, 100, 132, 164, 196, 228 };

/* Each takes launch descriptors of version 4.0. */
static const Chip chips[] = {
    { .family = "Hopper",
      .architecture = "sm_90",
      .compute_class = 0xCBC0,
      .copy_class = 0xC8B5,
      .channel_class = 0xC86F,
      .usermode_class = 0xC661,
      .sass_version = 0x90,
      .parameter_offset = 0x210,
      .reserved_shared = 0x400,
      .max_threads = 2048,
      .max_blocks = 32,
      .registers = 65536,
      .shared_kib = hopper_shared_kib,
      .shared_steps = COUNT_OF(hopper_shared_kib) },
};

bool branch_find(Str version, const DriverBranch **branch, Error *err)
{
    Str rest = version;
    uint64_t number;
    bool is_number = str_parse_u64(str_take_until(&rest, '.'), &number);
    char known[8 * COUNT_OF(branches)];
    size_t len = 0;
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        *branch = &branches[i];
        if (is_number && number == branches[i].number)
            return true;
        len +=
            format_text(known + len, sizeof known - len, "%s%u", i ? ", " : "", branches[i].number);
    }
    return fail(err, "NVIDIA driver %.*s is not supported: the known branches are %s",
                STR_ARG(version), known);
}

static bool offers(const uint32_t *classes, size_t count, uint32_t wanted)
{
    for (size_t i = 0; i < count; i++)
        if (classes[i] == wanted)
            return true;
    return false;
}

bool chip_find(const uint32_t *classes, size_t count, const char *card_name, const Chip **chip,
               Error *err)
{
    char known[32 * COUNT_OF(chips)];
    size_t len = 0;
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        const Chip *c = *chip = &chips[i];
        if (offers(classes, count, c->compute_class) && offers(classes, count, c->copy_class) &&
            offers(classes, count, c->channel_class) && offers(classes, count, c->usermode_class))
            return true;
        len += format_text(known + len, sizeof known - len, "%s%s (%s)", i ? ", " : "", c->family,
                           c->architecture);
    }
    return fail(err, "%s is not supported: the known chips are %s, without MIG", card_name, known);
}
