/* The flags that give a command its prompt. */
#ifndef BOOT_CMD_PROMPT_FLAGS_H
#define BOOT_CMD_PROMPT_FLAGS_H

#include "boot/cmd/command.h"
#include "int/decode/request.h"

extern const Flag flag_prompt, flag_prompt_file, flag_system, flag_system_file, flag_raw, flag_stop;

#define PROMPT_FLAGS                                                                               \
    &flag_prompt, &flag_prompt_file, &flag_system, &flag_system_file, &flag_raw, &flag_stop

typedef struct {
    bool given;
    Str text;
} OptionalText;

typedef struct {
    OptionalText system, user;
} Prompts;

/* Also sets the request's kind, text and stop strings. Its messages are left to the caller. */
MUST_USE bool prompt_flags_read(const Args *args, Arena *mem, Request *request, Prompts *out,
                                Error *err);

#endif
