/* The tokens still in the running. They stay in id order, and are never sorted. */
#ifndef INT_DECODE_CANDIDATES_H
#define INT_DECODE_CANDIDATES_H

#include "tok/grammar/matcher.h"

enum { SCORE_BLOCK = 64 };

/* A row of logits with a few changes, which spares copying it. A score is at least -INT32_MAX. */
typedef struct {
    const int32_t *logits;
    size_t count;
    uint64_t *open;   /* for each block of ids, a bit for each that may be chosen */
    bool *is_changed; /* for each block: its scores are in `changed` */
    int32_t *changed;
    Matcher *matcher; /* if not NULL, an open token must be allowed by it too */
} Scores;

typedef struct {
    int32_t id;
    int32_t score;
    uint64_t weight; /* the sum over all candidates fits 63 bits */
} Candidate;

/* Rank is by score, highest first, then by lowest id. Keeps the fewest top-ranked candidates whose
 * weights reach target, which is from 1 to their sum. Returns how many. Linear time. */
size_t candidates_keep_best(Candidate *items, size_t count, uint64_t target);

/* Lists the `limit` top-ranked tokens that may be chosen, or all if there are fewer, each with a
 * weight of 1. limit is at least 1; out has room for the whole row. Returns how many. */
size_t candidates_gather(const Scores *row, size_t limit, Candidate *out);

#endif
