#include "rt/format.h"
#include "rt/linux/syscall.h"
#include "rt/str.h"

enum { SUBJECT_MAX = 160 };

static const struct {
    int number;
    const char *text;
} reasons[] = {
    { 1, "operation not permitted" },
    { 2, "no such file or directory" },
    { 5, "input/output error" },
    { 6, "no such device or address" },
    { 9, "it is not open" },
    { 11, "resource temporarily unavailable" },
    { 12, "out of memory" },
    { 13, "permission denied" },
    { 16, "device or resource busy" },
    { 17, "file exists" },
    { 18, "it is on another file system" },
    { 19, "no such device" },
    { 20, "not a directory" },
    { 21, "it is a directory" },
    { 22, "invalid argument" },
    { 23, "too many open files in the system" },
    { 24, "too many open files" },
    { 25, "it does not know that request" },
    { 26, "it is a running program" },
    { 27, "file too large" },
    { 28, "no space left on device" },
    { 29, "it is a pipe or a terminal" },
    { 30, "read-only file system" },
    { 32, "broken pipe" },
    { 36, "file name too long" },
    { 38, "the kernel lacks the system call" },
    { 39, "directory not empty" },
    { 40, "too many levels of symbolic links" },
    { 97, "address family not supported" },
    { 98, "address already in use" },
    { 99, "this machine has no such address" },
    { 116, "stale file handle" },
    { 122, "disk quota exceeded" },
};

void linux_error_set(Error *err, const char *action, const char *subject, long result)
{
    char unknown[32];
    format_text(unknown, sizeof unknown, "system error %ld", -result);
    const char *reason = unknown;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].number == -result)
            reason = reasons[i].text;

    /* A long path loses its front, so that the file's name and the reason survive. */
    Str name = subject[0] ? str_from_c(subject) : STR("''");
    size_t cut = name.len - MIN(name.len, SUBJECT_MAX);
    name = str_skip(name, cut);
    error_set(err, "cannot %s %s%.*s: %s", action, cut ? "..." : "", STR_ARG(name), reason);
}
