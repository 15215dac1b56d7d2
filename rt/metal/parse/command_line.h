/* The kernel command line: words with a shell's quoting, sorted into three kinds. */
#ifndef RT_METAL_PARSE_COMMAND_LINE_H
#define RT_METAL_PARSE_COMMAND_LINE_H

#include "rt/base.h"

enum { COMMAND_LINE_SIZE = 8192 };

typedef struct {
    const char *items[COMMAND_LINE_SIZE / 2 + 1]; /* a NULL follows them */
    size_t count;
} Words;

typedef struct {
    Words variables; /* NAME=VALUE in capitals, before the first argument */
    Words settings;  /* name=value anywhere, if the name is unquoted and in rt/metal/settings.h */
    Words arguments; /* the rest */
    char text[COMMAND_LINE_SIZE];
} CommandLine;

/* Takes the word that *in starts with, and the white space after it. Between single quotes every
 * byte is itself. A backslash protects the next byte; between double quotes, only a quote or a
 * backslash, which is how GRUB writes them. */
MUST_USE bool command_line_take_word(Str *in, char *word, size_t size, Error *err);

MUST_USE bool command_line_parse(Str line, CommandLine *out, Error *err);

/* The value in the nth of the words that are name=value, or NULL. */
const char *words_value(const Words *words, const char *name, size_t nth);

/* A value of virtio_mmio.device, as Linux reads it: SIZE@ADDRESS:INTERRUPT[:ID]. */
typedef struct {
    uint64_t address;
    uint32_t interrupt;
} MmioPlace;

MUST_USE bool mmio_place_parse(Str text, MmioPlace *out, Error *err);

#endif
