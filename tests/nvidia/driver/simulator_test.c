/* What the simulator does for a host that makes no mistake. */
#include <string.h>

#include "rt/format.h"
#include "rt/str.h"
#include "tests/nvidia/driver/rig.h"

TEST(simulator_poisons_new_memory)
{
    Rig rig = rig_open("", (GpuOptions){ .pinned_bytes = 2 * GPU_PAGE });
    CHECK(!memchr(rig.pinned.bytes + GPU_PAGE, 0, GPU_PAGE));
    uint8_t *bytes = test_alloc(GPU_PAGE);
    Error err;
    CHECK_OK(gpu_upload(rig.gpu, rig.video.address, bytes, GPU_PAGE, &err), err);
    gpu_free(rig.gpu, &rig.video);
    CHECK_OK(gpu_allocate(rig.gpu, GPU_PAGE, &rig.video, &err), err);
    CHECK_OK(gpu_download(rig.gpu, bytes, rig.video.address, GPU_PAGE, &err), err);
    CHECK(!memchr(bytes, 0, GPU_PAGE));
    rig_close(&rig);
}

enum { LAUNCHES = 8 };

/* Launches that nothing orders. Bit i is set if launch i wrote its right result. */
static uint32_t run_unordered(const char *settings, bool finishes)
{
    Rig rig = rig_open("", (GpuOptions){ .switches = GPU_HOST_DESCRIPTORS });
    simulator_configure(settings);
    memset(rig.pinned.bytes, 0, (LAUNCHES + 1) * RIG_BYTES);
    for (size_t i = 0; i < LAUNCHES; i++)
        rig_launch(&rig, RIG_STEP, rig.pinned.address + i * RIG_BYTES,
                   rig.pinned.address + LAUNCHES * RIG_BYTES, 6);
    Error err;
    CHECK_EQ(gpu_finish(rig.gpu, &err), finishes);
    uint32_t right = 0;
    for (size_t i = 0; i < LAUNCHES; i++)
        right |= (uint32_t)(rig.pinned.bytes[i * RIG_BYTES] == 6) << i;
    rig_close(&rig);
    return right;
}

/* The one launch that is spared corruption is the one that ran first. */
TEST(simulator_reorders_by_its_seed)
{
    CHECK_EQ(run_unordered("corrupt=k_step,corrupt_after=1", true), 1 << (LAUNCHES - 1));
    uint32_t firsts = 0;
    for (int seed = 1; seed <= 8; seed++) {
        char settings[64];
        format_text(settings, sizeof settings, "corrupt=k_step,corrupt_after=1,seed=%d", seed);
        uint32_t first = run_unordered(settings, true);
        CHECK_EQ(run_unordered(settings, true), first);
        firsts |= first;
    }
    CHECK(__builtin_popcount(firsts) >= 3);
}

TEST(simulator_corrupts_only_the_named_kernel)
{
    CHECK_EQ(run_unordered("corrupt=k_mirror", true), 0xFF);
    CHECK_EQ(simulator_report().failures, 0);
    CHECK_EQ(run_unordered("corrupt=k_step", true), 0);
    CHECK_EQ(simulator_report().failures, LAUNCHES);
}

TEST(simulator_does_half_the_work_before_it_stops)
{
    CHECK_EQ(run_unordered("fault=1", false), 0x0F);
    CHECK_EQ(run_unordered("hang=1", false), 0x0F);
}

TEST(simulator_reports_what_is_held)
{
    char settings[512];
    format_text(settings, sizeof settings, "report=%s", test_temp_path("report"));
    Rig rig = rig_open(settings, (GpuOptions){ 0 });
    Error err;
    CHECK_OK(rig_round_trip(&rig, &err), err);
    CHECK(!simulator_is_empty(&err));
    CHECK_CONTAINS(err.text, "1 reservations");
    uint64_t peak = simulator_report().video_bytes;
    rig_close(&rig);

    Str lines = test_read_file(test_temp_path("report"));
    int seen = 0;
    while (lines.len) {
        Str line = str_take_until(&lines, '\n'), name = str_take_until(&line, ' ');
        uint64_t count;
        CHECK(str_parse_u64(str_trim(line), &count));
        seen += (str_equal_c(name, "launches") && count == 2) +
                (str_equal_c(name, "peak_video_bytes") && count == peak) +
                (str_equal_c(name, "video_bytes") && count == 0);
    }
    CHECK_EQ(seen, 3);
}
