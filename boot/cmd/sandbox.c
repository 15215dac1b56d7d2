#include "boot/cmd/sandbox.h"

#include "rt/format.h"
#include "rt/journal.h"

const Flag flag_require_sandbox = {
    .names = "--require-sandbox",
    .kind = FLAG_SWITCH,
    .help = "refuse to start if the kernel cannot forbid connecting, executing and writing files",
};

bool sandbox_enter(const Args *args, const SandboxGrants *grants, Error *err)
{
    SandboxResult result = os_sandbox_enter(grants, err);
    if (result == SANDBOX_FAILED)
        return false;
    if (result == SANDBOX_UNAVAILABLE) {
        if (args_given(args, &flag_require_sandbox))
            return fail(err, "--require-sandbox: %s", err->text);
        print_err("warning: running without a sandbox: %s\n", err->text);
        return true;
    }
    print_err("sandbox on: no outbound connections, programs or file writes\n");
    for (size_t i = 0; i < grants->folder_count; i++)
        print_err("sandbox: files may be written in %s\n", grants->folders[i]);
    if (grants->journal)
        print_err("sandbox: %s may be appended to\n", grants->journal->path);
    return true;
}
