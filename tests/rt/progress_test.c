#include "rt/progress.h"

#include "rt/platform.h"
#include "rt/str.h"
#include "tests/harness.h"

#define WIPE "\r\033[K"

static Str drawn(Progress *bar, uint64_t done, uint64_t total, uint64_t ms)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    progress_draw(bar, done, total, ms * NS_PER_MS, &out);
    return buffer_str(&out);
}

TEST(progress_waits_a_second_and_follows_the_recent_pace)
{
    Progress bar = { "prompt", "tokens", .enabled = true };
    CHECK_STR(drawn(&bar, 1000, 8000, 0), "");
    CHECK_STR(drawn(&bar, 1900, 8000, 999), "");
    CHECK_STR(drawn(&bar, 2000, 8000, 1000),
              WIPE "prompt [####............] 25% 2000/8000 tokens, 6s left");
    CHECK_STR(drawn(&bar, 2100, 8000, 1100), "");
    drawn(&bar, 3900, 8000, 5000);
    CHECK_STR(drawn(&bar, 4000, 8000, 15000),
              WIPE "prompt [########........] 50% 4000/8000 tokens, 6m40s left");
    CHECK_STR(drawn(&bar, 4001, 8000, 25000),
              WIPE "prompt [########........] 50% 4001/8000 tokens, 11h06m left");
}

TEST(progress_shows_long_work_at_once_within_a_line)
{
    Progress bar = { "prompt", "tokens", .enabled = true, .show_at_once = 100 }, cached = bar;
    CHECK_STR(drawn(&bar, 0, 100, 0), WIPE "prompt [................] 0% 0/100 tokens");
    CHECK_STR(drawn(&cached, 1, 100, 0), "");
    bar.unit = "units whose name would take the line well past the terminal's last column";
    CHECK_EQ(drawn(&bar, 200, 100, 1000).len, STR(WIPE).len + 79);
    CHECK_STR(drawn(&bar, 0, 0, 2000), "");
    CHECK_STR(drawn(&(Progress){ .show_at_once = 1 }, 0, 100, 0), "");
}
