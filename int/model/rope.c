#include "int/model/rope.h"

#include "rt/fixed/precise.h"

/* From the plain frequency at 0 to the scaled one at `whole`. */
static uint64_t blend(uint64_t plain, uint64_t scaled, uint64_t along, uint64_t whole)
{
    if (along >= whole)
        return scaled;
    return plain - divide_wide((Uint128)(plain - MIN(plain, scaled)) * along, whole);
}

static uint64_t frequency_of(const RopeSpec *rule, size_t pair, int64_t log2_period)
{
    uint64_t scaled = exp2_neg_q62((uint64_t)(log2_period + rule->log2_scale_q56)) << 2;
    uint64_t plain = exp2_neg_q62((uint64_t)log2_period) << 2;
    if (rule->blend_context) {
        uint64_t turns_q32 = multiply_shift(plain, rule->blend_context, 32);
        return blend(plain, scaled, rule->many_turns_q32 - MIN(rule->many_turns_q32, turns_q32),
                     rule->many_turns_q32 - rule->few_turns_q32);
    }
    uint64_t place = (uint64_t)pair << 32;
    return blend(plain, scaled, place - MIN(place, rule->ramp_start_q32),
                 rule->ramp_end_q32 - rule->ramp_start_q32);
}

/* The keys' gain goes to the queries too. */
static bool plan_query_scales(const ModelSpec *spec, const RopeSpec *rule, Rope *rope, Error *err)
{
    uint64_t scale_q62 =
        spec->score_scale_q62 ? spec->score_scale_q62 : inverse_root_q62(spec->head_size);
    int64_t plain = round_shift((int64_t)multiply_shift(scale_q62, LOG2E_Q62, 62), 32),
            turned = plain;
    if (rule->gain)
        turned = round_shift(plain * round_shift(rule->gain * rule->gain, VALUE_FRACTION_BITS),
                             VALUE_FRACTION_BITS);
    if ((rule->gain || spec->score_scale_q62) && MAX(plain, turned) > 1 << 30)
        return fail(err, "attention scores that are scaled by more than ln 2 are not supported");
    for (size_t i = 0; i < spec->head_size / 2; i++)
        rope->query_scale_q30[i] = (int32_t)(i < spec->rotated / 2 ? turned : plain);
    return true;
}

bool rope_plan(const ModelSpec *spec, const RopeSpec *rule, const uint32_t *factors, Rope *rope,
               Error *err)
{
    size_t pairs = spec->head_size / 2, turned = spec->rotated / 2;
    for (size_t i = 0; i < pairs; i++) {
        bool halves = i < turned && spec->architecture->positions == POSITIONS_ROTATE_HALVES;
        rope->order[i] = (uint16_t)(halves ? i : 2 * i);
        rope->order[pairs + i] = (uint16_t)(halves ? i + turned : 2 * i + 1);
        rope->frequency[i] = 0;
    }
    for (size_t i = 0; i < turned; i++) {
        int64_t log2_factor = 0;
        if (factors && !log2_of_f32(factors[i], -1, 40, &log2_factor))
            return fail(
                err,
                "tensor 'rope_freqs.weight', or LongRoPE's, must hold factors from 0.5 to 2^40");
        /* Of the positions in one turn: with the scale from 2.65 - 2, so under a turn a position,
         * up to 103. */
        int64_t log2_period =
            LOG2_TWO_PI_Q56 + log2_factor +
            (int64_t)divide_wide((Uint128)(uint64_t)rule->log2_base_q56 * i, turned);
        rope->frequency[i] = frequency_of(rule, i, log2_period);
    }
    return plan_query_scales(spec, rule, rope, err);
}

void rope_turns(const Rope *rope, size_t head_size, uint32_t position, RopeTurns *out)
{
    for (size_t i = 0; i < head_size / 2; i++) {
        Rotation turn = rotation_q30(position * rope->frequency[i]);
        out->key.cosine[i] = turn.cosine;
        out->key.sine[i] = turn.sine;
        out->query.cosine[i] =
            (int32_t)round_shift((int64_t)turn.cosine * rope->query_scale_q30[i], 30);
        out->query.sine[i] =
            (int32_t)round_shift((int64_t)turn.sine * rope->query_scale_q30[i], 30);
    }
}

void rope_tile_turns(const Rope *rope, size_t head_size, size_t tiles, int32_t *out)
{
    for (size_t tile = 0; tile < tiles; tile++, out += head_size) {
        for (size_t i = 0; i < head_size / 2; i++) {
            Rotation turn = rotation_q30(tile * TILE_KEYS * rope->frequency[i]);
            out[i] = turn.cosine;
            out[head_size / 2 + i] = turn.sine;
        }
    }
}
