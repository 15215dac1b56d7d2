/* Reads the text files that people hand to commands. */
#ifndef BOOT_CMD_TEXT_FILE_H
#define BOOT_CMD_TEXT_FILE_H

#include "rt/arena.h"

/* The bytes as they are, from stdin if the path is "-". More than `limit` is an error. */
MUST_USE bool text_file_read_bytes(const char *path, size_t limit, Arena *mem, Str *out,
                                   Error *err);

/* The same, but UTF-16 is refused by name. */
MUST_USE bool text_file_read_up_to(const char *path, size_t limit, Arena *mem, Str *out,
                                   Error *err);
/* The same, with a limit that suits a prompt. */
MUST_USE bool text_file_read(const char *path, Arena *mem, Str *out, Error *err);

/* The same, less what an editor adds unasked: a byte order mark and one final line ending. */
MUST_USE bool text_file_read_trimmed(const char *path, Arena *mem, Str *out, Error *err);

/* Without a leading byte order mark. */
Str text_without_mark(Str text);
/* Without one final "\n" or "\r\n". */
Str text_without_line_ending(Str text);

#endif
