/* Flags that choose how a model is computed. */
#ifndef BOOT_CMD_MODE_FLAGS_H
#define BOOT_CMD_MODE_FLAGS_H

#include "boot/cmd/command.h"
#include "int/model/modes.h"

/* In the order of ModelModes' members. */
extern const Flag mode_flags[MODE_COUNT];

#define KV_TYPE_FLAG (&mode_flags[0])
/* The others, for a command that chooses the cache's type itself. */
#define POSITION_FLAGS                                                                             \
    &mode_flags[1], &mode_flags[2], &mode_flags[3], &mode_flags[4], &mode_flags[5],                \
        &mode_flags[6], &mode_flags[7], &mode_flags[8], &mode_flags[9], &mode_flags[10],           \
        &mode_flags[11]
#define MODE_FLAGS KV_TYPE_FLAG, POSITION_FLAGS

_Static_assert(COUNT_OF(((const Flag *[]){ MODE_FLAGS })) == MODE_COUNT, "each mode has its flag");

MUST_USE bool mode_flags_read(const Args *args, ModelModes *out, Error *err);

#endif
