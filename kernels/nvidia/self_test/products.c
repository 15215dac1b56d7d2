#include "kernels/nvidia/self_test/trial.h"
#include "kernels/pack.h"

enum {
    /* A short strip, more groups than warps, a short group, and a short run of tokens. */
    ROWS = STRIP_ROWS + 9,
    COLUMNS = (MANY_WARPS + 1) * GROUP_COLUMNS + BLOCK_COLUMNS,
    FEW = 2,
    MANY = RUN_TOKENS + 3,
};

/* The values behind a ProductParameters' addresses. */
typedef struct {
    const Value *bias, *earlier;
    Value *out;
} Around;

static void deliver(const Kernels *cpu, const ProductParameters *p, Around around, size_t token,
                    Value *y)
{
    Value scales[ROWS], *out = around.out + token * ROWS;
    for (size_t i = 0; i < ROWS; i++)
        scales[i] = p->scale;
    if (p->bias)
        cpu->add(y, around.bias, ROWS);
    if (p->earlier.values)
        cpu->add(y, around.earlier + token * ROWS, ROWS);
    if (p->scaled)
        cpu->multiply(y, scales, ROWS);
    if (p->activation_bit)
        cpu->activate((Activation)(bit_length(p->activation_bit) - 1), y, ROWS);

    if (p->delivery == DELIVER_STORE)
        memcpy(out, y, ROWS * sizeof *y);
    else if (p->delivery != DELIVER_LOGITS)
        (p->delivery == DELIVER_ADD ? cpu->add : cpu->multiply)(out, y, ROWS);
    for (size_t i = 0; p->delivery == DELIVER_LOGITS && i < ROWS; i++) {
        int32_t logit = value_as_logit(y[i]);
        memcpy((uint8_t *)around.out + (token * ROWS + i) * sizeof logit, &logit, sizeof logit);
    }
}

/* Groups differ in size. So do tokens, so that some results are small, where activations bend. */
static Operand quantize_both(GpuTrial *t, ProductParameters *p)
{
    size_t tokens = p->tokens, columns = p->columns;
    Operand operand = trial_operand(t, tokens, columns);
    Value *x = probe_values(&t->probe, tokens * columns);
    memcpy(x, probe_lopsided_values(&t->probe, columns), columns * sizeof *x);
    for (size_t i = 0; i < tokens * columns; i++)
        x[i] >>= i % columns / GROUP_COLUMNS + i / columns % 3 * 7;
    for (size_t token = 0; token < tokens; token++)
        t->probe.kernels->quantize(x + token * columns, &operand, token);
    p->operand = trial_room(t, tokens * column_groups(columns) * sizeof(GpuGroup));
    gpu_quantize(t->gpu, tokens,
                 &(RowParameters){ { trial_send(t, x, tokens * columns * sizeof *x), columns },
                                   { p->operand, 0 },
                                   .columns = p->columns });
    gpu_barrier(t->gpu->gpu);
    return operand;
}

const char *try_product(GpuTrial *t, size_t variant)
{
    size_t kind = variant / 2, tokens = variant % 2 ? MANY : FEW;
    size_t bytes = tokens * ROWS * sizeof(Value);
    Matrix matrix = probe_matrix(&t->probe, (LayoutId)kind, ROWS, COLUMNS);
    Around around = { probe_values(&t->probe, ROWS), probe_values(&t->probe, tokens * ROWS),
                      probe_values(&t->probe, tokens * ROWS) };
    ProductParameters p = gpu_matrix(&matrix, trial_send(t, matrix.panels, matrix_bytes(&matrix)));
    p.tokens = (uint32_t)tokens;
    p.bias = kind % 2 ? trial_send(t, around.bias, ROWS * sizeof(Value)) : 0;
    p.earlier = (GpuRows){ kind % 5 == 1 ? trial_send(t, around.earlier, bytes) : 0, ROWS };
    p.out = (GpuRows){ trial_send(t, around.out, bytes), ROWS };
    p.scale = probe_random(&t->probe) / 4;
    p.scaled = kind % 5 == 2;
    Operand operand = quantize_both(t, &p);
    StripValues *strips = probe_take(&t->probe, 2 * tokens, sizeof *strips);
    for (size_t strip = 0; strip < 2; strip++)
        t->probe.kernels->product(&matrix, strip, &operand, strips + strip * tokens);
    /* An activation hides most of a negative result, so each kernel is first tried without. */
    for (size_t round = 0; round < 2; round++) {
        p.activation_bit = round ? 1u << kind % ACTIVATION_COUNT : 0;
        p.delivery = round ? (uint32_t)kind % (DELIVER_LOGITS + 1) : DELIVER_ADD;
        gpu_product(t->gpu, matrix.layout, &p);
        for (size_t token = 0; token < tokens; token++) {
            StripValues y[] = { strips[token], strips[tokens + token] };
            deliver(t->probe.kernels, &p, around, token, (Value *)(void *)y);
        }
        if (!trial_matches(t, p.out.values, around.out, bytes))
            return round ? "activations" : tokens == FEW ? "products by dp4a" : "products on tiles";
    }
    return NULL;
}
