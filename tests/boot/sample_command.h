/* A command with a flag of every kind, for the parser's tests and its fuzz target. */
#ifndef TESTS_BOOT_SAMPLE_COMMAND_H
#define TESTS_BOOT_SAMPLE_COMMAND_H

#include "boot/cmd/model_flags.h"

extern const Flag sample_input, sample_output, sample_count, sample_raw, sample_temp, sample_stop;
extern const Command sample_command;

/* Parses the words of the line, which spaces separate. */
const Args *sample_parse(Str line, Arena *mem, Error *err);

#endif
