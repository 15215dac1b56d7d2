/* Flags that add LoRA adapters to a model. */
#ifndef BOOT_CMD_ADAPTER_FLAGS_H
#define BOOT_CMD_ADAPTER_FLAGS_H

#include "boot/cmd/command.h"
#include "int/model/adapters.h"

extern const Flag flag_lora, flag_lora_scaled;

#define ADAPTER_FLAGS &flag_lora, &flag_lora_scaled

/* Opens and hashes the files, which stay open for as long as the process lasts. */
MUST_USE bool adapter_flags_read(const Args *args, Arena *mem, Adapters *out, Error *err);

#endif
