#include "kernels/probe.h"

#include "kernels/pack.h"

void *probe_take(Probe *p, size_t count, size_t size)
{
    void *block = arena_array(p->mem, count, size);
    ASSERT(block);
    return block;
}

int32_t probe_random(Probe *p)
{
    p->seed = p->seed * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)(p->seed >> 32);
}

Value *probe_values(Probe *p, size_t count)
{
    Value *x = probe_take(p, count, sizeof *x);
    int shift = probe_random(p) & 3;
    for (size_t i = 0; i < count; i++)
        x[i] = probe_random(p) >> shift;
    return x;
}

Value *probe_lopsided_values(Probe *p, size_t count)
{
    Value *x = probe_values(p, count);
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        x[i] = (uint32_t)probe_random(p);
    return x;
}

static const GgufType type_of_layout[LAYOUT_COUNT + 1] = {
    GGUF_Q4_0, GGUF_Q4_1,   GGUF_Q5_0, GGUF_Q5_1, GGUF_Q8_0, GGUF_IQ4_NL, GGUF_MXFP4, GGUF_Q2_K,
    GGUF_Q3_K, GGUF_IQ4_XS, GGUF_Q4_K, GGUF_Q5_K, GGUF_Q6_K, GGUF_F16,    GGUF_F16,
};

Matrix probe_matrix(Probe *p, LayoutId layout, size_t rows, size_t columns)
{
    GgufType type = type_of_layout[layout];
    size_t block = gguf_type_info(type)->block_values;
    Matrix matrix = matrix_plan(type, rows, columns / block * block,
                                layout == LAYOUT_COUNT ? WEIGHTS_WIDE : WEIGHTS_NARROW);
    matrix_attach(&matrix, probe_take(p, matrix_bytes(&matrix), 1));
    size_t bytes = rows * gguf_row_bytes(type, matrix.columns), halves = (bytes + 1) / 2;
    uint16_t *source = probe_take(p, halves, sizeof *source);
    /* Whichever of these is an F16 is finite, and from 2^-7 to 2^-3. */
    for (size_t i = 0; i < halves; i++)
        source[i] = (uint16_t)((probe_random(p) & 0x8fff) | 0x2000);
    /* MXFP4's scales are bytes, and become 2^-7 to 2^-4. */
    for (size_t at = 0; type == GGUF_MXFP4 && at < bytes; at += gguf_row_bytes(type, block))
        ((uint8_t *)source)[at] = (uint8_t)(MX_BIAS - 7 + (probe_random(p) & 3));
    size_t packed = matrix_pack_rows(&matrix, type, 0, rows, (const uint8_t *)source);
    ASSERT(packed == rows);
    return matrix;
}
