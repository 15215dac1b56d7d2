/* A progress bar on one line of stderr. It shows nothing unless that is a terminal, and nothing for
 * work that is over within a second.
 *
 *     Progress bar = progress_start("needle", "prompts");
 *     for (size_t i = 0; i < count; i++) {
 *         progress_update(&bar, i, count);
 *         ...
 *     }
 *     progress_clear(&bar); */
#ifndef RT_PROGRESS_H
#define RT_PROGRESS_H

#include "rt/buffer.h"

typedef struct {
    uint64_t ns, done;
} ProgressMark;

/* {0} never shows. */
typedef struct {
    const char *label, *unit; /* short, so that the line fits in 80 columns */
    bool enabled;
    uint64_t show_at_once; /* if set, so much work to go is known to be long */
    /* Its own. */
    bool begun, shown;
    uint64_t due_ns;
    ProgressMark older, newer; /* the pace is that since the older */
} Progress;

Progress progress_start(const char *label, const char *unit);
/* Cheap, so call it often. What the first call reports as done does not count towards the pace. */
void progress_update(Progress *bar, uint64_t done, uint64_t total);
/* Wipes the line, as other output needs. A later update draws it again. */
void progress_clear(Progress *bar);

/* What progress_update would write at that time, which may be nothing. */
void progress_draw(Progress *bar, uint64_t done, uint64_t total, uint64_t now_ns, Buffer *out);

#endif
