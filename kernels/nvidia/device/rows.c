/* Operations on whole rows. A block takes row block_x(). */
#include "kernels/nvidia/device/norm.h"

enum { LANE_COLUMNS = GROUP_COLUMNS / WARP };

/* A warp takes a group, and a lane one part of one block of it, as GpuGroup has them. */
DEVICE void read_part(const NormedRow *row, uint32_t columns, uint32_t group, Value *x)
{
    uint32_t first =
        group * GROUP_COLUMNS + lane_index() / 4 * BLOCK_COLUMNS + lane_index() % 4 * 4;
    UNROLLED
    for (uint32_t i = 0; i < LANE_COLUMNS; i++) {
        uint32_t column = first + i / 4 * HALF_COLUMNS + i % 4;
        x[i] = column < columns ? normed_value(row, column) : 0;
    }
}

DEVICE int step_of_parts(const Value *x)
{
    uint64_t largest = 0, sum = 0;
    UNROLLED
    for (uint32_t i = 0; i < LANE_COLUMNS; i++) {
        largest = MAX(largest, magnitude(x[i]));
        sum += magnitude(x[i]);
    }
    return bounded_step(over_warp(LARGEST, largest), over_warp(SUM, sum), OPERAND_LIMIT,
                        OPERAND_SUM_LIMIT);
}

DEVICE void write_part(const Value *x, int step, GLOBAL GpuGroup *group)
{
    FourWords words;
    TwoWords sums;
    UNROLLED
    for (uint32_t half = 0; half < 2; half++) {
        int32_t codes[4];
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            codes[i] = (int32_t)round_shift(x[4 * half + i], step);
        uint32_t front = split_pair(codes[0], codes[1]), back = split_pair(codes[2], codes[3]);
        words[half] = pick_bytes(front, back, 0x5410);
        words[2 + half] = pick_bytes(front, back, 0x7632);
        uint32_t sum = (uint32_t)(codes[0] + codes[1] + codes[2] + codes[3]);
        sum += from_lane_xor(sum, 1);
        sums[half] = sum + from_lane_xor(sum, 2);
    }
    ((GLOBAL FourWords *)group->bytes)[lane_index()] = words;
    if (lane_index() % 4 == 0)
        ((GLOBAL TwoWords *)group->half_sums)[lane_index() / 4] = sums;
}

/* Each group is coded at its own step. The few whose step proves too low are coded again. */
void k_quantize(RowParameters p)
{
    SHARED int32_t steps[MAX_COLUMNS / GROUP_COLUMNS];
    NormedRow row = measure_row(p.norm, row_at(p.in, block_x()), p.columns);
    uint32_t count = (uint32_t)column_groups(p.columns);
    GLOBAL GpuGroup *groups = AT(GpuGroup, p.out.values) + (size_t)block_x() * count;
    Value x[LANE_COLUMNS];
    int top = OPERAND_STEP_RANGE;
    for (uint32_t g = warp_index(); g < count; g += warp_count()) {
        read_part(&row, p.columns, g, x);
        int step = step_of_parts(x);
        write_part(x, step, &groups[g]);
        if (lane_index() == 0)
            steps[g] = step;
        top = MAX(top, step);
    }
    int lowest = (int)over_block(LARGEST_WORD, (uint64_t)top) - OPERAND_STEP_RANGE;
    for (uint32_t g = warp_index(); g < count; g += warp_count()) {
        int step = steps[g];
        if (step < lowest) {
            read_part(&row, p.columns, g, x);
            write_part(x, lowest, &groups[g]);
        }
        if (lane_index() == 0) {
            groups[g].shift = MAX(step - lowest, 0);
            groups[g].lowest_step = lowest;
        }
    }
}

/* `out` may be `in`. */
void k_norm(RowParameters p)
{
    NormedRow row = measure_row(p.norm, row_at(p.in, block_x()), p.columns);
    GLOBAL Value *out = row_at(p.out, block_x());
    for (uint32_t i = thread_index(); i < p.columns; i += thread_count())
        out[i] = saturate(normed_value(&row, i) + (p.adds ? out[i] : 0), VALUE_LIMIT);
}

void k_pick(PickParameters p)
{
    GLOBAL const Value *in = row_at(p.in, chosen_row(p.chosen, block_x()));
    GLOBAL Value *out = row_at(p.out, block_x());
    for (uint32_t i = thread_index(); i < p.columns; i += thread_count())
        out[i] = in[i];
}

/* Multiplies `out` by the logistic function of `in`. */
void k_gate(PickParameters p)
{
    GLOBAL const Value *gates = row_at(p.in, chosen_row(p.chosen, block_x()));
    GLOBAL Value *out = row_at(p.out, block_x());
    for (uint32_t i = thread_index(); i < round_up(p.columns, WARP); i += thread_count()) {
        bool inside = i < p.columns;
        Value y = multiply_in_warp(inside ? out[i] : 0, inside ? logistic_q28(gates[i]) : 0);
        if (inside)
            out[i] = y;
    }
}
