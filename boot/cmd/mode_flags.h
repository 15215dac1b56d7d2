/* Flags that choose how a model is computed. */
#ifndef BOOT_CMD_MODE_FLAGS_H
#define BOOT_CMD_MODE_FLAGS_H

#include "boot/cmd/command.h"
#include "int/model/modes.h"

extern const Flag flag_rope_scaling;

#define MODE_FLAGS &flag_rope_scaling

ModelModes mode_flags_read(const Args *args);

#endif
