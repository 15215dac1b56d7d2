/* The flags that say which models `serve` has, and the way that it opens them. */
#ifndef BOOT_CMD_SERVE_MODELS_H
#define BOOT_CMD_SERVE_MODELS_H

#include "boot/cmd/command.h"
#include "net/models/store.h"
#include "rt/platform.h"

extern const Flag flag_models, flag_rescan, flag_alias, flag_model_sha256;

#define SERVED_MODEL_FLAGS &flag_models, &flag_rescan, &flag_alias, &flag_model_sha256

/* Reads these, and the model, scheduler, sampling and template flags. It leaves max_queue alone. */
MUST_USE bool serve_models_read(const Args *args, Arena *mem, StoreOptions *out,
                                SandboxGrants *grants, Error *err);

#endif
