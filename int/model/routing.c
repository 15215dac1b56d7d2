#include "int/model/routing.h"

#include "rt/fixed/exp2.h"
#include "rt/fixed/precise.h"

#define LARGEST_GAP (INT64_C(20) << VALUE_FRACTION_BITS) /* times LOG2E_Q30, under 2^63 */

/* e^-gap in Q30. */
static uint64_t power_of(uint64_t gap)
{
    int64_t scaled = (int64_t)MIN(gap, (uint64_t)LARGEST_GAP) * LOG2E_Q30;
    return exp2_neg_q30((uint32_t)round_shift(scaled, VALUE_FRACTION_BITS + 30 - EXP2_INPUT_BITS));
}

/* part <= whole < 2^41 */
static Value share_of(uint64_t part, uint64_t whole)
{
    return (Value)(divide_wide((Uint128)part << (VALUE_FRACTION_BITS + 1), whole) + 1) / 2;
}

/* Weights are differences of rounded running sums, so those of all that count add up to exactly 1.
 */
void routes_choose(const ModelSpec *spec, const Value *scores, Route *routes)
{
    bool chosen[MAX_EXPERTS];
    memset(chosen, 0, spec->experts);
    Value top = 0;
    for (size_t rank = 0; rank < spec->chosen_experts; rank++) {
        size_t best = SIZE_MAX;
        for (size_t e = 0; e < spec->experts; e++)
            if (!chosen[e] && (best == SIZE_MAX || scores[e] > scores[best]))
                best = e;
        ASSERT(best != SIZE_MAX);
        chosen[best] = true;
        top = rank ? top : scores[best];
    }
    uint64_t total = 0, sum = 0;
    for (size_t e = 0; e < spec->experts; e++)
        total +=
            chosen[e] || !spec->weights_among_chosen ? power_of((uint64_t)(top - scores[e])) : 0;
    Value before = 0;
    for (uint32_t e = 0; e < spec->experts; e++) {
        if (!chosen[e])
            continue;
        sum += power_of((uint64_t)(top - scores[e]));
        Value after = share_of(sum, total);
        *routes++ = (Route){ e, after - before };
        before = after;
    }
}

Value route_shared_weight(Value score)
{
    uint64_t one = UINT64_C(1) << 30, power = power_of(magnitude(score));
    return share_of(score >= 0 ? one : power, one + power);
}
