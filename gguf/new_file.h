/* A file that appears whole or not at all: it is written under a temporary name, then renamed. */
#ifndef GGUF_NEW_FILE_H
#define GGUF_NEW_FILE_H

#include "rt/platform.h"

typedef struct {
    OsFile file;           /* the temporary one, under the final one's name */
    const char *temporary; /* NULL when there is none to remove */
} NewFile;

/* The names are kept in mem. */
MUST_USE bool new_file_start(const char *path, Arena *mem, NewFile *out, Error *err);
/* The same with mode 0600. */
MUST_USE bool new_file_start_private(const char *path, Arena *mem, NewFile *out, Error *err);
MUST_USE bool new_file_finish(NewFile *draft, Error *err);
/* Removes the temporary file, if the draft was started and not finished. */
void new_file_abandon(NewFile *draft);
/* Whether one of the two would replace the other. Neither need exist yet. */
bool new_file_same_place(const char *a, const char *b, Arena *scratch);
/* Removes the path's temporary files that nobody has written for an hour: a kill left those. */
void new_file_sweep(const char *path, Arena *scratch);

#endif
