/* A private file that is only appended to, and that others may rotate; and a small one beside it,
 * the mark, that is overwritten. Both are locked, and have mode 0600.
 * A sandboxed process cannot open a file to write, so a helper process does that for it. The helper
 * can be asked for nothing but this one path, and ends with the process that started it. */
#ifndef RT_JOURNAL_H
#define RT_JOURNAL_H

#include "rt/platform.h"

struct OsJournal {
    const char *path;
    int opener; /* the way to the helper */
    OsFile mark;
};

/* Opens or creates both. Call it before the sandbox is entered. The paths are borrowed. */
MUST_USE bool os_journal_start(const char *path, const char *mark_path, OsJournal *out,
                               OsFile *file, Error *err);
/* Opens or creates whatever file now has the path. It can be read, too. */
MUST_USE bool os_journal_open(const OsJournal *journal, OsFile *file, Error *err);
/* Writes over the start of the mark. */
MUST_USE bool os_journal_write_mark(const OsJournal *journal, Str bytes, Error *err);

#endif
