/* The tokens still in the running. They stay in id order, and are never sorted. */
#ifndef INT_DECODE_CANDIDATES_H
#define INT_DECODE_CANDIDATES_H

#include "rt/base.h"

#define SCORE_BANNED INT32_MIN

typedef struct {
    int32_t id;
    int32_t score;
    uint64_t weight; /* the sum over all candidates fits 63 bits */
} Candidate;

/* Rank is by score, highest first, then by lowest id. Keeps the fewest top-ranked candidates whose
 * weights reach target, which is from 1 to their sum. Returns how many. Linear time. */
size_t candidates_keep_best(Candidate *items, size_t count, uint64_t target);

/* Lists the `limit` top-ranked tokens that are not banned, or all if there are fewer, each with a
 * weight of 1. limit is at least 1; out has room for count. Returns how many. */
size_t candidates_gather(const int32_t *scores, size_t count, size_t limit, Candidate *out);

#endif
