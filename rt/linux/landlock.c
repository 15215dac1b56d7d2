#include "rt/linux/landlock.h"

#include "rt/linux/syscall.h"

enum {
    WRITE_FILE = 1 << 1,
    REMOVE_FILE = 1 << 5,
    MAKE_FILE = 1 << 8,
    MAKE_OR_REMOVE_ANYTHING = 0x1ff0,
    TRUNCATE = 1 << 14,
};
enum { VERSION_WITH_TRUNCATE = 3, VERSION_WITH_ALL_THREADS = 8 };
enum { ASK_VERSION = 1, RULE_BENEATH = 1, FLAG_ALL_THREADS = 8, O_PATH = 010000000 };

static bool allow_folder(long ruleset, const char *folder, uint64_t rights, Error *err)
{
    long result =
        LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, folder, O_PATH | LINUX_O_DIRECTORY | LINUX_O_CLOEXEC);
    if (result >= 0) {
        struct __attribute__((packed)) {
            uint64_t rights;
            int32_t handle;
        } rule = { rights, (int32_t)result };
        result = LINUX_CALL(SYS_LANDLOCK_ADD_RULE, ruleset, RULE_BENEATH, &rule);
        LINUX_CALL(SYS_CLOSE, rule.handle);
    }
    return result == 0 || linux_fail(err, "let the sandbox write in", folder, result);
}

static bool enforce(long ruleset, Error *err)
{
    long result = LINUX_CALL(SYS_LANDLOCK_RESTRICT_SELF, ruleset,
                             linux_threads_started() ? FLAG_ALL_THREADS : 0);
    return result == 0 || linux_fail(err, "enforce", "the Landlock rules", result);
}

bool landlock_confine_writes(const char *const *folders, size_t count, Error *err)
{
    long version = LINUX_CALL(SYS_LANDLOCK_CREATE_RULESET, NULL, 0, ASK_VERSION);
    if (version < 1)
        return fail(err, "a writable folder in the sandbox needs Landlock (Linux 5.13), which this "
                         "kernel lacks or has switched off");
    if (version < VERSION_WITH_ALL_THREADS && linux_threads_started())
        return fail(err, "Landlock version %ld cannot confine threads that have started", version);

    uint64_t truncate = version >= VERSION_WITH_TRUNCATE ? TRUNCATE : 0;
    uint64_t handled = WRITE_FILE | MAKE_OR_REMOVE_ANYTHING | truncate;
    long ruleset = LINUX_CALL(SYS_LANDLOCK_CREATE_RULESET, &handled, sizeof handled);
    if (ruleset < 0)
        return linux_fail(err, "create", "the Landlock rules", ruleset);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok =
            allow_folder(ruleset, folders[i], WRITE_FILE | MAKE_FILE | REMOVE_FILE | truncate, err);
    ok = ok && enforce(ruleset, err);
    LINUX_CALL(SYS_CLOSE, ruleset);
    return ok;
}
