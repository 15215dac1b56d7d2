/* The folders in which `serve` keeps prompts. */
#ifndef BOOT_CMD_SERVE_SESSIONS_H
#define BOOT_CMD_SERVE_SESSIONS_H

#include "boot/cmd/command.h"
#include "net/models/store.h"

extern const Flag flag_session_folder, flag_session_idle, flag_slot_folder;

#define SERVED_SESSION_FLAGS &flag_session_folder, &flag_session_idle, &flag_slot_folder

/* Checks that the folders can be written, and adds them to the grants. */
MUST_USE bool serve_sessions_read(const Args *args, Arena *mem, StoreOptions *out,
                                  SandboxGrants *grants, Error *err);

#endif
