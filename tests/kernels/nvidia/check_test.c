/* The runner of gpu-check's stages, on stages that need no GPU. */
#include <fcntl.h>
#include <unistd.h>

#include "kernels/nvidia/check.h"
#include "rt/str.h"
#include "tests/harness.h"

static bool passes(const CheckSettings *settings, CheckNote *note, Error *err)
{
    (void)err;
    error_set(note, "with %x", settings->gpu.switches);
    return true;
}

static bool crashes(const CheckSettings *settings, CheckNote *note, Error *err)
{
    (void)settings, (void)note, (void)err;
    os_exit(7);
}

static bool needs_setup(const CheckSettings *settings, CheckNote *note, Error *err)
{
    (void)note;
    return settings->gpu.switches & GPU_EXTRA_SETUP || fail(err, "not set up");
}

static bool needs_two(const CheckSettings *settings, CheckNote *note, Error *err)
{
    (void)note;
    return !(~settings->gpu.switches & (GPU_PADDED_SHARED | GPU_SPARE_BARRIER)) ||
           fail(err, "too few");
}

static Str output_of(CheckSettings *settings, const CheckStage *stages, size_t count,
                     size_t *failed)
{
    const char *path = test_temp_file("out", STR(""));
    int out = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
    dup2(open(path, O_WRONLY), STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    settings->stage_limit_ns = OS_FOREVER;
    *failed = check_run(settings, stages, count);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    return test_read_file(path);
}

static const CheckStage stages[] = {
    { "a", .run = crashes },
    { "b", .run = needs_setup, .fallbacks = CHECK_LAUNCH_FALLBACKS },
    { "c", .run = needs_two, .fallbacks = CHECK_SHARED_FALLBACKS },
    { "d", .run = passes },
};

TEST(nvidia_check_carries_on_past_failures)
{
    size_t failed;
    CHECK_STR(output_of(&(CheckSettings){ 0 }, stages, COUNT_OF(stages), &failed),
              "a             FAILED  its process exited with status 7\n"
              "b             FAILED  not set up\n"
              "c             FAILED  too few\n"
              "d             ok      with 0\n");
    CHECK_EQ(failed, 3);
}

TEST(nvidia_check_keeps_the_switches_that_mend)
{
    size_t failed;
    CheckSettings settings = { .search = true };
    CHECK_STR(output_of(&settings, stages, COUNT_OF(stages), &failed),
              "a             FAILED  its process exited with status 7\n"
              "b             MENDED  by extra-setup, after: not set up\n"
              "c             MENDED  by extra-setup,padded-shared,small-shared-config,spare-barrier"
              ", after: too few\n"
              "d             ok      with 1e00\n");
    CHECK_EQ(failed, 3);
    CHECK_EQ(settings.gpu.switches, GPU_EXTRA_SETUP | CHECK_SHARED_FALLBACKS);
}

TEST(nvidia_check_stops_searching_after_a_basic_failure)
{
    const CheckStage hopeless[] = { { "a", .run = needs_two, .is_basic = true }, stages[1] };
    size_t failed;
    CHECK_STR(output_of(&(CheckSettings){ .search = true }, hopeless, 2, &failed),
              "a             FAILED  too few\n"
              "b             FAILED  not set up\n");
}
