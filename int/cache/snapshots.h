/* A recurrent state cannot be cut back to a prefix, as keys and values can. So it is copied at the
 * ends of some pages, and a kept prefix is of use up to its last copy. */
#ifndef INT_CACHE_SNAPSHOTS_H
#define INT_CACHE_SNAPSHOTS_H

#include "int/cache/kv_cache.h"

/* Asks for snapshots from now on: where the sequence's text parts from all that are kept, after
 * `shared` tokens, and shortly before the end of its prompt. */
void snapshots_want(KvSequence *sequence, size_t shared, size_t prompt);

/* Makes room for those that are due as the settled positions grow to `settled`. */
void snapshots_plan(KvCache *cache, KvSequence *sequence, size_t settled);

/* Where the pass must copy the state after so many positions, or NULL. */
uint8_t *snapshot_due(const KvSequence *sequence, size_t positions);

/* Gives the sequence the state of its last page's snapshot. */
void snapshot_restore(KvCache *cache, KvSequence *sequence);

#endif
