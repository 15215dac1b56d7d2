#include "boot/cmd/memory_flags.h"

#include "rt/str.h"
#include "tests/harness.h"

TEST(sizes_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = { { "4096", 4096 },    { "2k", 2 * KIB },     { "512M", 512 * MIB },
                 { "8Gi", 8 * GIB },  { "8 GiB", 8 * GIB },  { "1.5gb", 1536 * MIB },
                 { "1T", KIB * GIB }, { "0.25G", 256 * MIB } };
    static const char *const bad[] = { "",   "0",   "-1G", "G",   "1,5G",     "1.G",
                                       "8X", "8GG", "1e9", "0.1", "16777216T" };
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        CHECK_MSG(parse_size(str_from_c(good[i].text), &bytes) && bytes == good[i].bytes, "%s",
                  good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_MSG(!parse_size(str_from_c(bad[i]), &bytes), "%s", bad[i]);
}
