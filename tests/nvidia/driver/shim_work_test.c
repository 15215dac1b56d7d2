/* rt/nvidia/ against the simulator: copies, launches, faults and time-outs. */
#include "rt/device.h"
#include "rt/format.h"
#include "rt/str.h"
#include "tests/nvidia/driver/rig.h"

TEST(shim_copies_any_amount_both_ways)
{
    Rig rig = rig_open("", (GpuOptions){ 0 });
    GpuMemory buffer;
    Error err;
    CHECK_OK(gpu_allocate(rig.gpu, 3 * GPU_PAGE, &buffer, &err), err);
    const size_t sizes[] = { 0, 1, 4097, GPU_PAGE - 1, GPU_PAGE, GPU_PAGE + 1, 2 * GPU_PAGE + 5 };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *sent = test_random_bytes(sizes[i]), *back = test_alloc(sizes[i]);
        GpuAddress at = buffer.address + buffer.bytes - sizes[i];
        CHECK_OK(gpu_upload(rig.gpu, at, sent, sizes[i], &err), err);
        CHECK_OK(gpu_download(rig.gpu, back, at, sizes[i], &err), err);
        CHECK_BYTES(back, sent, sizes[i]);
    }
    rig_close(&rig);
}

TEST(shim_submits_once_for_a_step)
{
    Rig rig = rig_open("", (GpuOptions){ 0 });
    simulator_configure("");
    Error err;
    CHECK_OK(rig_round_trip(&rig, &err), err);
    rig_finish(&rig);
    SimulatorReport report = simulator_report();
    CHECK_EQ(report.submissions, 1);
    CHECK_EQ(report.launches, 2);
    CHECK_EQ(report.calls, 0);
    rig_close(&rig);
}

/* Dependent launches on one buffer, which each finish or only bar the next. */
static uint64_t run_chain(uint32_t switches, uint32_t launches, bool finish_each)
{
    Rig rig = rig_open("", (GpuOptions){ .switches = switches });
    uint32_t words[RIG_WORDS] = { 0 }, expected = 0;
    Error err;
    CHECK_OK(gpu_upload(rig.gpu, rig.video.address, words, sizeof words, &err), err);
    simulator_configure("");
    for (uint32_t i = 0; i < launches; i++) {
        rig_launch(&rig, RIG_STEP, rig.video.address, rig.video.address, i);
        expected = 3 * expected + i;
        if (finish_each)
            rig_finish(&rig);
        else
            gpu_barrier(rig.gpu);
    }
    rig_finish(&rig);
    SimulatorReport report = simulator_report();
    CHECK_EQ(report.launches, launches);
    CHECK_OK(gpu_download(rig.gpu, words, rig.video.address, sizeof words, &err), err);
    for (size_t i = 0; i < RIG_WORDS; i++)
        CHECK_EQ(words[i], expected);
    rig_close(&rig);
    return report.submissions;
}

TEST(shim_wraps_its_ring)
{
    CHECK_EQ(run_chain(0, 1100, true), 1100);
    CHECK_EQ(run_chain(GPU_HOST_DESCRIPTORS, 1100, true), 1100);
}

TEST(shim_submits_again_when_launches_fill_the_queue)
{
    CHECK_EQ(run_chain(0, 4096, false), 1);
    CHECK(run_chain(0, 7000, false) > 1);
}

TEST(shim_submits_again_when_copies_fill_the_queue)
{
    enum { COUNT = 70000 };
    Rig rig = rig_open("", (GpuOptions){ 0 });
    uint8_t *sent = test_random_bytes(COUNT), *back = test_alloc(COUNT);
    memcpy(rig.pinned.bytes, sent, COUNT);
    simulator_configure("");
    for (size_t i = 0; i < COUNT; i++)
        gpu_copy(rig.gpu, rig.video.address + i, rig.pinned.address + i, 1);
    rig_finish(&rig);
    CHECK(simulator_report().submissions > 1);
    memset(rig.pinned.bytes, 0, COUNT);
    Error err;
    CHECK_OK(gpu_download(rig.gpu, back, rig.video.address, COUNT, &err), err);
    CHECK_BYTES(back, sent, COUNT);
    rig_close(&rig);
}

enum { SLOTS = 8 };

static void work_on_cpu(uint32_t *out, const uint32_t *in, uint64_t kind, uint32_t add)
{
    for (size_t i = 0; i < RIG_WORDS; i++)
        out[i] = kind == RIG_STEP     ? 3 * in[i] + add
                 : kind == RIG_MIRROR ? in[i ^ (RIG_THREADS - 1)] + add
                                      : in[i];
}

/* Launches and copies between slots of both memories, with barriers only where they are needed. */
static void run_random_work(const Rig *rig)
{
    uint32_t slots[SLOTS][RIG_WORDS];
    GpuAddress addresses[SLOTS];
    for (size_t i = 0; i < SLOTS; i++)
        addresses[i] = (i % 2 ? rig->video.address : rig->pinned.address) + i * RIG_BYTES;
    test_random_fill(slots, sizeof slots);
    Error err;
    CHECK_OK(gpu_upload(rig->gpu, rig->video.address, slots, sizeof slots, &err), err);
    memcpy(rig->pinned.bytes, slots, sizeof slots);

    for (uint32_t turn = 0, read = 0, written = 0; turn < 150; turn++) {
        size_t in = test_random() % SLOTS, out = (in + 1 + test_random() % (SLOTS - 1)) % SLOTS;
        uint64_t kind = test_random() % (RIG_KERNELS + (in | out) % 2);
        if ((written >> in | (read | written) >> out) & 1) {
            gpu_barrier(rig->gpu);
            read = written = 0;
        }
        read |= 1u << in;
        written |= 1u << out;
        if (kind == RIG_KERNELS)
            gpu_copy(rig->gpu, addresses[out], addresses[in], RIG_BYTES);
        else
            rig_launch(rig, kind, addresses[out], addresses[in], turn);
        work_on_cpu(slots[out], slots[in], kind, turn);
    }
    gpu_barrier(rig->gpu);
    for (size_t i = 1; i < SLOTS; i += 2)
        gpu_copy(rig->gpu, rig->pinned.address + i * RIG_BYTES, addresses[i], RIG_BYTES);
    rig_finish(rig);
    CHECK_BYTES(rig->pinned.bytes, slots, sizeof slots);
}

TEST(shim_orders_random_work)
{
    const uint32_t switches[] = { 0, GPU_MINIMAL_DESCRIPTOR, GPU_COPY_CHANNEL, GPU_DRAIN_BARRIERS,
                                  GPU_MAPPED_DESCRIPTORS | GPU_MINIMAL_DESCRIPTOR };
    for (size_t i = 0; i < 2 * COUNT_OF(switches); i++) {
        char settings[32];
        format_text(settings, sizeof settings, "seed=%u", i % 2 ? (uint32_t)test_random() : 0);
        Rig rig = rig_open(settings, (GpuOptions){ .switches = switches[i / 2] });
        run_random_work(&rig);
        rig_close(&rig);
    }
}

static void check_failed_for_good(Rig *rig, const char *part)
{
    SimulatorReport before = simulator_report();
    Error err = { "a later cause" };
    gpu_give_up(rig->gpu, &err);
    CHECK_CONTAINS(gpu_failure(rig->gpu)->text, part);
    CHECK(!rig_round_trip(rig, &err));
    CHECK_CONTAINS(err.text, part);
    uint8_t byte = 0;
    CHECK(!gpu_upload(rig->gpu, rig->video.address, &byte, 1, &err));
    CHECK(!gpu_download(rig->gpu, &byte, rig->video.address, 1, &err));
    CHECK_EQ(simulator_report().submissions, before.submissions);
    gpu_free(rig->gpu, &rig->video);
    rig_close(rig);
}

static void stop_each_submission(const char *how, uint32_t switches, const char *part)
{
    GpuOptions options = { .switches = switches, .deadline_ns = NS_PER_SECOND };
    for (int submission = 1;; submission++) {
        char settings[32];
        format_text(settings, sizeof settings, "%s=%d,xid=13", how, submission);
        simulator_configure(settings);
        Rig rig;
        Error err;
        bool opened = rig_try_open(&rig, options, &err);
        if (opened && rig_round_trip(&rig, &err)) {
            CHECK_EQ(simulator_report().submissions, submission - 1);
            rig_close(&rig);
            return;
        }
        CHECK_CONTAINS(err.text, part);
        if (opened)
            check_failed_for_good(&rig, part);
        CHECK_OK(simulator_is_empty(&err), err);
    }
}

TEST(shim_reports_a_fault_at_each_submission)
{
    stop_each_submission("fault", 0, "Xid 13");
    stop_each_submission("fault", GPU_COPY_CHANNEL, "Xid 13");
}

TEST(shim_reports_a_hang_at_each_submission)
{
    stop_each_submission("hang", 0, "timed out after 1000 ms");
    stop_each_submission("hang", GPU_COPY_CHANNEL, "timed out after 1000 ms");
}

TEST(shim_waits_until_its_deadline_and_no_longer)
{
    Rig rig = rig_open("", (GpuOptions){ .deadline_ns = 5 * NS_PER_SECOND });
    simulator_configure("hang=1");
    uint64_t start = os_device_clock_ns();
    Error err;
    CHECK(!rig_round_trip(&rig, &err));
    CHECK_EQ((os_device_clock_ns() - start) / (100 * NS_PER_MS), 50);
    rig_close(&rig);
}

TEST(shim_gives_up_when_told)
{
    Rig rig = rig_open("", (GpuOptions){ 0 });
    rig_launch(&rig, RIG_STEP, rig.video.address, rig.video.address, 0);
    gpu_give_up(rig.gpu, &(Error){ "wrong results" });
    check_failed_for_good(&rig, "wrong results");
    CHECK_EQ(simulator_report().launches, 0);
}

TEST(shim_works_in_the_sandbox)
{
    Rig rig = rig_open("", (GpuOptions){ 0 });
    SandboxGrants grants = { 0 };
    grants.device_count = gpu_files(rig.gpu, &grants.devices);
    Error err;
    if (os_sandbox_enter(&grants, &err) != SANDBOX_ON)
        test_skip_unavailable("%s", err.text);
    gpu_free(rig.gpu, &rig.video);
    CHECK_OK(gpu_allocate(rig.gpu, GPU_PAGE, &rig.video, &err), err);
    CHECK_OK(rig_round_trip(&rig, &err), err);
    gpu_close(rig.gpu);
    SimulatorReport left = simulator_report();
    CHECK_EQ(left.files, grants.device_count);
    CHECK_EQ(left.objects + left.video_bytes + left.host_bytes + left.reservations, 0);
}
