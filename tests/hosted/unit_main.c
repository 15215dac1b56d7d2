/* Runs the unit tests whose names start with the argument, each in a process of its own, and
 * prints one result line for each. tests/run.sh adds them up. */
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness.h"
#include "tests/hosted/unit.h"

enum { MAX_TESTS = 4096, HANG_SECONDS = 600 };

typedef struct {
    const char *name;
    void (*body)(void);
} Test;

static Test tests[MAX_TESTS];
static size_t test_count;

void test_register(const char *name, void (*body)(void))
{
    ASSERT(test_count < MAX_TESTS);
    tests[test_count++] = (Test){ name, body };
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Test *)a)->name, ((const Test *)b)->name);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

static bool run_isolated(const Test *test)
{
    char folder[4096];
    const char *temp = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/engine-unit-XXXXXX", temp ? temp : "/tmp");
    fflush(stdout);
    pid_t child = mkdtemp(folder) ? fork() : -1;
    if (child == 0) {
        alarm(HANG_SECONDS);
        test_run(test->name, test->body, folder);
    }
    int status = 0;
    bool ran = child > 0 && waitpid(child, &status, 0) == child;
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

    if (!ran)
        printf("FAIL %s: cannot make its folder or its process\n", test->name);
    else if (WIFSIGNALED(status))
        printf("FAIL %s: %s\n", test->name,
               WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != TEST_EXIT_OK && WEXITSTATUS(status) != TEST_EXIT_FAILED)
        printf("FAIL %s: died with status %d\n", test->name, WEXITSTATUS(status));
    return ran && WIFEXITED(status) && WEXITSTATUS(status) == TEST_EXIT_OK;
}

int main(int argc, char **argv)
{
    const char *prefix = argc > 1 ? argv[1] : "";
    qsort(tests, test_count, sizeof *tests, compare_names);
    bool ok = true;
    for (size_t i = 0; i < test_count; i++)
        if (strncmp(tests[i].name, prefix, strlen(prefix)) == 0)
            ok &= run_isolated(&tests[i]);
    return ok ? 0 : 1;
}
