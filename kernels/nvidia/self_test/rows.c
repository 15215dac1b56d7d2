#include "kernels/nvidia/self_test/trial.h"
#include "rt/fixed/logistic.h"

enum { ROWS = 3 };

/* One warp, several, and more groups than a block has warps. */
static const size_t widths[ROW_TRIALS] = { 40, 1000, 600, (MOST_WARPS + 1) * GROUP_COLUMNS + 1 };

/* The first row is tiny, and the second has one group at the limit, far above the others' steps. */
static Value *extreme_rows(GpuTrial *t, size_t width)
{
    Value *x = probe_values(&t->probe, ROWS * width);
    for (size_t i = 0; i < width; i++)
        x[i] >>= 20;
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        x[width + i] = saturate(x[width + i] * (1 << 26), VALUE_LIMIT);
    return x;
}

static bool quantizes(GpuTrial *t, const Value *expected, RowParameters parameters)
{
    size_t width = parameters.columns, groups = column_groups(width);
    size_t bytes = ROWS * groups * sizeof(GpuGroup);
    Operand cpu = trial_operand(t, ROWS, width), gpu = trial_operand(t, ROWS, width);
    parameters.out.values = trial_room(t, bytes);
    gpu_quantize(t->gpu, ROWS, &parameters);
    const GpuGroup *made = trial_fetch(t, parameters.out.values, bytes);
    for (size_t r = 0; r < ROWS; r++) {
        t->probe.kernels->quantize(expected + r * width, &cpu, r);
        for (size_t g = 0; g < groups; g++)
            gpu_read_group(made++, &gpu, g, r);
    }
    return !memcmp(cpu.groups, gpu.groups, ROWS * groups * sizeof *cpu.groups) &&
           !memcmp(cpu.lowest_steps, gpu.lowest_steps, ROWS * sizeof *cpu.lowest_steps);
}

static const char *try_picks(GpuTrial *t, const Value *x, GpuRows sent)
{
    static const uint32_t chosen[] = { 2, 1 };
    size_t width = sent.stride, bytes = COUNT_OF(chosen) * width * sizeof(Value);
    PickParameters pick = {
        sent, { trial_room(t, bytes), width }, trial_send(t, chosen, sizeof chosen), (uint32_t)width
    };
    Value *expected = probe_take(&t->probe, bytes, 1), *gates = probe_values(&t->probe, width);
    for (size_t r = 0; r < COUNT_OF(chosen); r++)
        memcpy(expected + r * width, x + chosen[r] * width, width * sizeof *x);
    gpu_pick(t->gpu, COUNT_OF(chosen), &pick);
    if (!trial_matches(t, pick.out.values, expected, bytes))
        return "moving rows";
    for (Value *row = expected; row < expected + COUNT_OF(chosen) * width; row += width) {
        for (size_t i = 0; i < width; i++)
            gates[i] = logistic_q28(row[i]);
        t->probe.kernels->multiply(row, gates, width);
    }
    gpu_gate(t->gpu, COUNT_OF(chosen), &pick);
    return trial_matches(t, pick.out.values, expected, bytes) ? NULL : "attention's gate";
}

const char *try_rows(GpuTrial *t, size_t variant)
{
    size_t width = widths[variant], bytes = ROWS * width * sizeof(Value);
    Value *x = extreme_rows(t, width), *normed = probe_take(&t->probe, bytes, 1);
    RowParameters rows = { { trial_send(t, x, bytes), width }, .columns = (uint32_t)width };
    if (!quantizes(t, x, rows))
        return "quantization";
    const char *different = width < 1024 ? try_picks(t, x, rows.in) : NULL;
    if (different)
        return different;

    Norm norm = trial_norm(t, width, variant % 2, &rows.norm);
    for (size_t r = 0; r < ROWS; r++)
        t->probe.kernels->norm(&norm, x + r * width, normed + r * width);
    if (!quantizes(t, normed, rows))
        return "quantization through a norm";
    rows.out = rows.in;
    rows.adds = variant < 2;
    if (rows.adds)
        t->probe.kernels->add(normed, x, ROWS * width);
    gpu_norm(t->gpu, ROWS, &rows);
    return trial_matches(t, rows.out.values, normed, bytes) ? NULL : "norms";
}
