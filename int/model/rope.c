#include "int/model/rope.h"

#include "rt/fixed/precise.h"

#define LOG2_TWO_PI_Q56 INT64_C(0x2a6c873498ddf76)

bool rope_plan(const ModelSpec *spec, const uint32_t *factors, Rope *rope, Error *err)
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
            return fail(err, "tensor 'rope_freqs.weight' must hold factors from 0.5 to 2^40");
        /* Of the positions in one turn: from 2.65 - 2, so under a turn a position, up to 103. */
        int64_t log2_period =
            LOG2_TWO_PI_Q56 + spec->log2_rope_scale_q56 + log2_factor +
            (int64_t)divide_wide((Uint128)(uint64_t)spec->log2_rope_base_q56 * i, turned);
        rope->frequency[i] = exp2_neg_q62((uint64_t)log2_period) << 2;
    }
    uint64_t inverse_root_q62 = exp2_neg_q62((uint64_t)log2_q56(spec->head_size) / 2);
    rope->query_scale_q30 =
        (int32_t)round_shift((int64_t)multiply_shift(inverse_root_q62, LOG2E_Q62, 62), 32);
    return true;
}

void rope_turns(const Rope *rope, size_t head_size, uint32_t position, RopeTurns *out)
{
    for (size_t i = 0; i < head_size / 2; i++) {
        Rotation turn = rotation_q30(position * rope->frequency[i]);
        out->key.cosine[i] = turn.cosine;
        out->key.sine[i] = turn.sine;
        out->query.cosine[i] =
            (int32_t)round_shift((int64_t)turn.cosine * rope->query_scale_q30, 30);
        out->query.sine[i] = (int32_t)round_shift((int64_t)turn.sine * rope->query_scale_q30, 30);
    }
}
