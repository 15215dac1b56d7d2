/* Flags for batching, the cache and speculation. None of them can change an answer. */
#ifndef BOOT_CMD_SCHEDULER_FLAGS_H
#define BOOT_CMD_SCHEDULER_FLAGS_H

#include "boot/cmd/model_flags.h"
#include "int/decode/text_model.h"

extern const Flag flag_parallel, flag_cache_size, flag_poison, flag_draft, flag_draft_max,
    flag_draft_min;

/* open_model reads these. */
#define SPECULATION_FLAGS &flag_draft, &flag_draft_max, &flag_draft_min

#define SCHEDULER_FLAGS &flag_parallel, &flag_cache_size, &flag_poison, SPECULATION_FLAGS

/* Sets the sequences and the cache, after model_flags_read. */
MUST_USE bool scheduler_flags_read(const Args *args, ModelFlags *flags, Error *err);

MUST_USE bool speculation_flags_read(const Args *args, TextModel *model, Error *err);

#endif
