/* How often guesses of one kind have come true. Nothing here can change an answer, only its cost.
 */
#ifndef INT_DECODE_SCHEDULE_ODDS_H
#define INT_DECODE_SCHEDULE_ODDS_H

#include "rt/base.h"

/* Chances and relative costs are fractions of this. */
enum { CHANCE_ONE = 1 << 12 };

/* Starts zeroed. Both counts fade, so that about the last ODDS_MEMORY outcomes matter. */
typedef struct {
    uint32_t hits, tries;
} Odds;

enum { ODDS_MEMORY = 64, ODDS_PRIOR_TRIES = 6 };

static inline void odds_record(Odds *odds, bool hit)
{
    odds->hits += (hit ? CHANCE_ONE : 0U) - odds->hits / ODDS_MEMORY;
    odds->tries += CHANCE_ONE - odds->tries / ODDS_MEMORY;
}

/* Bound: the counts are about 2^18 at most, so the product is under 2^31. */
static inline uint32_t odds_chance(Odds odds, uint32_t prior_percent)
{
    uint32_t prior_hits = ODDS_PRIOR_TRIES * CHANCE_ONE * prior_percent / 100;
    return (odds.hits + prior_hits) * CHANCE_ONE / (odds.tries + ODDS_PRIOR_TRIES * CHANCE_ONE);
}

static inline uint32_t chance_of_both(uint32_t first, uint32_t second)
{
    return first * second / CHANCE_ONE;
}

#endif
