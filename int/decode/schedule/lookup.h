/* Prompt lookup: guesses that the text goes on as it did the last time that it ended this way. */
#ifndef INT_DECODE_SCHEDULE_LOOKUP_H
#define INT_DECODE_SCHEDULE_LOOKUP_H

#include "int/decode/schedule/odds.h"

enum { LOOKUP_GRADES = 9 };

/* One job's. It starts zeroed. */
typedef struct {
    size_t source;   /* where the guesses are copied from; 0 if there is no match */
    size_t strength; /* tokens that match before it, and a bonus for resuming a copy */
    size_t broke_at; /* the source at which a long copy last went wrong; or 0 */
    Odds odds[LOOKUP_GRADES];
} Lookup;

/* Finds the strongest match for the end of the tokens; of equals, the latest. */
void lookup_search(Lookup *lookup, const int32_t *tokens, size_t length);

/* That tokens[source + index] is right, given that the guesses before it are. */
uint32_t lookup_chance(const Lookup *lookup, size_t index);

/* Compares the match with the tokens from `searched`, the length at the search, up to `length`.
 * So it learns as much from a guess that was not worth running. */
void lookup_learn(Lookup *lookup, const int32_t *tokens, size_t searched, size_t length);

#endif
