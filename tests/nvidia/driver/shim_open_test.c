/* rt/nvidia/ against the simulator: bring-up, its refusals, and memory. */
#include <string.h>

#include "rt/format.h"
#include "tests/nvidia/driver/rig.h"

static void check_works(const char *settings, GpuOptions options)
{
    Rig rig = rig_open(settings, options);
    Error err;
    CHECK_OK(rig_round_trip(&rig, &err), err);
    rig_close(&rig);
}

static void check_refused(const char *settings, GpuOptions options, const char *part)
{
    simulator_configure(settings);
    Gpu *gpu;
    Error err;
    CHECK_MSG(!gpu_open(&options, &gpu, &err), "it opens with %s", settings);
    CHECK_CONTAINS(err.text, part);
    CHECK_OK(simulator_is_empty(&err), err);
}

TEST(shim_describes_the_card)
{
    Rig rig = rig_open("driver=580.65.06", (GpuOptions){ .pinned_bytes = 3 * GPU_PAGE });
    const GpuInfo *info = gpu_info(rig.gpu);
    CHECK_CONTAINS(info->name, "Simulated H100");
    CHECK_CONTAINS(info->driver, "580.65.06");
    CHECK_CONTAINS(info->architecture, "sm_90");
    CHECK_EQ(rig.pinned.size, 3 * GPU_PAGE);
    CHECK(!gpu_failure(rig.gpu));
    rig_close(&rig);
    gpu_close(NULL);
}

TEST(shim_works_on_every_branch)
{
    static const int branches[] = { 535, 550, 570, 575, 580, 590, 595 };
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        char settings[64];
        format_text(settings, sizeof settings, "driver=%d.1.02,seed=%zu", branches[i], i);
        check_works(settings, (GpuOptions){ 0 });
        check_works(settings, (GpuOptions){ .switches = GPU_COPY_CHANNEL | GPU_EXTRA_SETUP });
    }
}

TEST(shim_works_with_every_pair_of_switches)
{
    for (size_t a = 0; a < GPU_SWITCH_COUNT; a++)
        for (size_t b = a; b < GPU_SWITCH_COUNT; b++) {
            char list[64];
            size_t len =
                format_text(list, sizeof list, "%s,%s", gpu_switch_names[a], gpu_switch_names[b]);
            GpuOptions options = { 0 };
            Error err;
            if (gpu_switches_parse((Str){ (uint8_t *)list, len }, &options.switches, &err))
                check_works("", options);
        }
}

TEST(shim_finds_cards_by_their_minors)
{
    check_works("minors=5", (GpuOptions){ 0 });
    for (size_t index = 0; index < 3; index++)
        check_works("minors=7:0:3", (GpuOptions){ .index = index });
    check_works("minors=0:6,absent=nvidia0", (GpuOptions){ 0 });
    check_works("minors=0:6,forbidden=nvidia0", (GpuOptions){ 0 });
    check_refused("minors=7:0:3", (GpuOptions){ .index = 3 }, "no GPU 3");
    check_refused("minors=", (GpuOptions){ 0 }, "no NVIDIA GPU");
}

TEST(shim_names_a_missing_or_forbidden_file)
{
    static const char *const cases[][2] = {
        { "absent=all", "no NVIDIA driver" },
        { "absent=nvidia0", "/dev/nvidia0" },
        { "absent=nvidia-uvm", "nvidia-uvm module" },
        { "forbidden=nvidiactl", "/dev/nvidiactl: permission denied" },
        { "forbidden=nvidia0", "/dev/nvidia0: permission denied" },
        { "forbidden=nvidia-uvm", "/dev/nvidia-uvm: permission denied" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_refused(cases[i][0], (GpuOptions){ 0 }, cases[i][1]);
}

TEST(shim_refuses_unknown_branches_and_chips)
{
    static const char *const cases[][2] = {
        { "driver=610.43.02", "610.43.02" },    { "driver=545.29.06", "545.29.06" },
        { "driver=5800.1", "5800.1" },          { "driver=r580_00", "r580_00" },
        { "chip=ampere", "Simulated A100" },    { "chip=ada", "Simulated L40" },
        { "chip=blackwell", "Simulated B100" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_refused(cases[i][0], (GpuOptions){ 0 }, cases[i][1]);
}

TEST(shim_refuses_a_second_opening_and_keeps_the_first)
{
    Rig rig = rig_open("", (GpuOptions){ 0 }), second;
    Error err;
    CHECK(!rig_try_open(&second, (GpuOptions){ 0 }, &err));
    CHECK_OK(rig_round_trip(&rig, &err), err);
    rig_close(&rig);
}

/* Open, work, free, allocate again and close. True if no step failed. */
static bool live_a_life(GpuOptions options, Error *err)
{
    Rig rig;
    if (!rig_try_open(&rig, options, err))
        return false;
    bool ok = rig_round_trip(&rig, err);
    gpu_free(rig.gpu, &rig.video);
    ok = ok && gpu_allocate(rig.gpu, GPU_PAGE, &rig.video, err) && rig_round_trip(&rig, err);
    gpu_close(rig.gpu);
    return ok;
}

static void fail_each_call(const char *how, GpuOptions options)
{
    Error err;
    simulator_configure("");
    CHECK_OK(live_a_life(options, &err), err);
    uint64_t calls = simulator_report().calls, noticed = 0;
    for (uint64_t call = 1; call <= calls; call++) {
        char settings[32];
        format_text(settings, sizeof settings, "%s=%llu", how, (unsigned long long)call);
        simulator_configure(settings);
        if (!live_a_life(options, &err)) {
            noticed++;
            CHECK_MSG(strstr(err.text, "cannot") && !strchr(err.text, '\n'), "%s gives '%s'",
                      settings, err.text);
        }
        CHECK_EQ(simulator_report().failures, 1);
        CHECK_MSG(simulator_is_empty(&err), "after %s: %s", settings, err.text);
    }
    /* The rest ask for a name or for clocks, or give something back. */
    CHECK_MSG(noticed + 16 >= calls, "%llu of %llu failures were reported",
              (unsigned long long)noticed, (unsigned long long)calls);
}

TEST(shim_survives_each_call_failing_with_an_errno)
{
    fail_each_call("fail", (GpuOptions){ 0 });
}

TEST(shim_survives_each_call_failing_with_a_status)
{
    fail_each_call("refuse", (GpuOptions){ .switches = GPU_COPY_CHANNEL | GPU_EXTRA_SETUP });
}

static void check_fills_up(const char *settings, uint64_t limit, uint64_t bound, const char *part)
{
    Rig rig = rig_open(settings, (GpuOptions){ .memory_limit = limit });
    uint64_t available = gpu_available(rig.gpu);
    CHECK(available > 0 && available % GPU_PAGE == 0);
    GpuMemory all, more;
    Error err;
    CHECK(!gpu_allocate(rig.gpu, available + 1, &more, &err));
    CHECK(!gpu_allocate(rig.gpu, UINT64_MAX, &more, &err));
    CHECK_OK(gpu_allocate(rig.gpu, available, &all, &err), err);
    CHECK_EQ(gpu_available(rig.gpu), 0);
    CHECK(!gpu_allocate(rig.gpu, 1, &more, &err));
    CHECK_CONTAINS(err.text, part);
    CHECK(simulator_report().peak_video_bytes <= bound);
    CHECK(simulator_report().peak_video_bytes + 8 * GPU_PAGE > bound);
    gpu_free(rig.gpu, &all);
    gpu_free(rig.gpu, &all);
    CHECK_EQ(gpu_available(rig.gpu), available);
    CHECK_OK(rig_round_trip(&rig, &err), err);
    rig_close(&rig);
}

TEST(shim_keeps_to_the_limit_and_to_the_card)
{
    check_fills_up("", 65 * MIB, 65 * MIB, "limit of 65 MiB");
    check_fills_up("context=33M", 64 * MIB, 64 * MIB, "limit of 64 MiB");
    check_fills_up("memory=63M", 0, 63 * MIB, "are free");
    check_fills_up("memory=64M", GIB, 64 * MIB, "are free");
    check_refused("", (GpuOptions){ .memory_limit = 4 * MIB }, "limit of 4 MiB");
    check_refused("context=100M", (GpuOptions){ .memory_limit = 64 * MIB }, "limit of 64 MiB");
    check_refused("memory=4M", (GpuOptions){ 0 }, "are free");
    check_refused("memory=64M,context=60M", (GpuOptions){ 0 }, "out of memory");
}

TEST(shim_keeps_buffers_apart_as_they_come_and_go)
{
    Rig rig = rig_open("", (GpuOptions){ 0 });
    uint64_t held = simulator_report().video_bytes, marks[12] = { 0 };
    GpuMemory buffers[COUNT_OF(marks)] = { 0 };
    Error err;
    for (int turn = 0; turn < 200; turn++) {
        size_t i = test_random() % COUNT_OF(buffers);
        GpuMemory *buffer = &buffers[i];
        if (buffer->address) {
            uint64_t mark;
            CHECK_OK(gpu_download(rig.gpu, &mark, buffer->address + buffer->bytes - 8, 8, &err),
                     err);
            CHECK_EQ(mark, marks[i]);
            held -= buffer->bytes;
            gpu_free(rig.gpu, buffer);
        } else {
            uint64_t bytes = (uint64_t)test_random_range(1, 5 * GPU_PAGE);
            CHECK_OK(gpu_allocate(rig.gpu, bytes, buffer, &err), err);
            CHECK_EQ(buffer->bytes, round_up(bytes, GPU_PAGE));
            marks[i] = test_random();
            CHECK_OK(gpu_upload(rig.gpu, buffer->address + buffer->bytes - 8, &marks[i], 8, &err),
                     err);
            held += buffer->bytes;
        }
        CHECK_EQ(simulator_report().video_bytes, held);
    }
    rig_close(&rig);
}
