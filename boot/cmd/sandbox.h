/* Puts a command into the sandbox of rt/platform.h, and says so on stderr. */
#ifndef BOOT_CMD_SANDBOX_H
#define BOOT_CMD_SANDBOX_H

#include "boot/cmd/command.h"
#include "rt/platform.h"

extern const Flag flag_require_sandbox;

/* Call it once, after listening and before serving. Without a sandbox in the kernel it logs a
 * warning, or fails under --require-sandbox. */
MUST_USE bool sandbox_enter(const Args *args, const SandboxGrants *grants, Error *err);

#endif
