#include "int/decode/schedule/pace.h"

enum {
    FIRST_ROW_COST = CHANCE_ONE / 2,
    LEAST_ROW_COST = CHANCE_ONE / 16,
    /* Near-certain guesses are always made, so a cost that noise has raised is measured again. */
    MOST_ROW_COST = CHANCE_ONE * 3 / 4,
    SMOOTHING = 8,
    MARGIN_PARTS = 8, /* a guess must pay for itself and for this part more */
};

Pace pace_start(void)
{
    return (Pace){ .row_cost = FIRST_ROW_COST };
}

static uint64_t smooth(uint64_t mean, uint64_t sample)
{
    return (mean * (SMOOTHING - 1) + sample) / SMOOTHING;
}

void pace_record(Pace *pace, size_t rows, uint64_t ns)
{
    uint64_t lone = pace->lone_row_ns;
    if (rows == 1) {
        /* A step that the system held up says little about the next. */
        pace->lone_row_ns = lone ? smooth(lone, MIN(ns, 2 * lone)) : ns;
    } else if (lone) {
        uint64_t cost = (ns - MIN(ns, lone)) / (rows - 1) * CHANCE_ONE / lone;
        cost = MAX(MIN(cost, (uint64_t)MOST_ROW_COST), (uint64_t)LEAST_ROW_COST);
        pace->row_cost = (uint32_t)smooth(pace->row_cost, cost);
    }
}

Yield pace_yield(const Pace *pace, size_t rows)
{
    return (Yield){ rows * CHANCE_ONE, CHANCE_ONE + (rows - 1) * pace->row_cost };
}

bool yield_would_rise(Yield yield, uint32_t chance, uint32_t cost)
{
    return chance * yield.cost * MARGIN_PARTS > cost * yield.tokens * (MARGIN_PARTS + 1);
}
