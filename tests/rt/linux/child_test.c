#include "rt/child.h"

#include <signal.h>
#include <unistd.h>

#include "rt/platform.h"
#include "tests/harness.h"

static int elsewhere;

static void add_one(void *result)
{
    ++*(int *)result;
    elsewhere++;
}

TEST(child_returns_only_its_result)
{
    for (int ignoring = 0; ignoring < 2; ignoring++) {
        signal(SIGCHLD, ignoring ? SIG_IGN : SIG_DFL);
        int value = 41;
        Error err;
        CHECK_OK(os_run_child(add_one, &value, sizeof value, OS_FOREVER, &err), err);
        CHECK_EQ(value, 42);
        CHECK_EQ(elsewhere, 0);
    }
}

static void end_badly(void *result)
{
    int way = (*(int *)result)++;
    if (way == 0)
        os_exit(0);
    if (way == 1)
        os_exit(99);
    if (way == 2)
        kill(getpid(), SIGKILL);
    for (;;)
        pause();
}

TEST(child_that_does_not_return_is_a_failure)
{
    static const char *const causes[] = { "status 0", "status 99", "signal 9",
                                          "killed after 1 ms" };
    for (int way = 0; way < (int)COUNT_OF(causes); way++) {
        int value = way;
        Error err;
        CHECK(!os_run_child(end_badly, &value, sizeof value, way == 3 ? NS_PER_MS : OS_FOREVER,
                            &err));
        CHECK_CONTAINS(err.text, causes[way]);
        CHECK_EQ(value, way);
    }
}
