/* Flags that bound a model's memory. */
#ifndef BOOT_CMD_MEMORY_FLAGS_H
#define BOOT_CMD_MEMORY_FLAGS_H

#include "boot/cmd/command.h"

extern const Flag flag_memory, flag_expert_cache;

#define MEMORY_FLAGS &flag_memory, &flag_expert_cache

/* Each is 0 if its flag is not given. */
MUST_USE bool memory_flags_read(const Args *args, uint64_t *memory, uint64_t *expert_cache,
                                Error *err);

/* Bytes, above 0, from text such as "1073741824", "512M", "1.5G" or "8GiB". Units go by 1024. */
MUST_USE bool parse_size(Str text, uint64_t *out);

/* *out is 0 if the flag is not given. */
MUST_USE bool read_size_flag(const Args *args, const Flag *flag, uint64_t *out, Error *err);

#endif
