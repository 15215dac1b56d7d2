#include "int/model/low_rank.h"

#include "int/model/linear.h"
#include "rt/ranges.h"

typedef struct {
    const Pass *pass;
    const Linear *const *linears;
    size_t count;
} ChangeJob;

static Operand operand_of(const Pass *pass, const LowRank *change)
{
    Operand operand = pass->changes[change->slot].operand;
    operand.tokens = pass->count;
    operand.columns = change->b.columns;
    return operand;
}

/* Strips are numbered through all of the job's changes. */
static void narrow_task(void *context, size_t strip, size_t worker)
{
    const ChangeJob *job = context;
    const Pass *pass = job->pass;
    const Linear *const *linear = job->linears;
    const LowRank *change = (*linear)->changes;
    while (!change || strip >= matrix_strips(&change->a)) {
        strip -= change ? matrix_strips(&change->a) : 0;
        change = change ? change->next : (*++linear)->changes;
    }
    StripValues *results = pass->workers[worker].strips;
    size_t column = strip * STRIP_ROWS, count = MIN(change->a.rows - column, (size_t)STRIP_ROWS);
    pass->kernels->product(&change->a, strip, &pass->operand, results);
    for (size_t row = 0; row < pass->count; row++) {
        scale_values(pass->kernels, results[row].row, count, change->scale);
        memcpy(row_values(pass->changes[change->slot].values, row) + column, results[row].row,
               count * sizeof(Value));
    }
}

static void quantize_task(void *context, size_t first, size_t end, size_t worker)
{
    (void)worker;
    const ChangeJob *job = context;
    const Pass *pass = job->pass;
    for (size_t i = 0; i < job->count; i++) {
        for (const LowRank *change = job->linears[i]->changes; change; change = change->next) {
            Operand operand = operand_of(pass, change);
            for (size_t row = first; row < end; row++)
                pass->kernels->quantize(row_values(pass->changes[change->slot].values, row),
                                        &operand, row);
        }
    }
}

void low_rank_prepare(Pass *pass, const Linear *const *linears, size_t count)
{
    ChangeJob job = { pass, linears, count };
    size_t strips = 0;
    for (size_t i = 0; i < count; i++)
        for (const LowRank *change = linears[i]->changes; change; change = change->next)
            strips += matrix_strips(&change->a);
    if (!strips)
        return;
    pool_for(pass->pool, strips, narrow_task, &job);
    ranges_for(pass->pool, pass->count, quantize_task, &job);
}

void low_rank_add(const Pass *pass, const LowRank *changes, size_t strip, size_t columns,
                  StripValues *results, size_t worker)
{
    StripValues *added = pass->workers[worker].changes;
    for (const LowRank *change = changes; change; change = change->next) {
        Operand operand = operand_of(pass, change);
        pass->kernels->product(&change->b, strip, &operand, added);
        for (size_t row = 0; row < pass->count; row++)
            pass->kernels->add(results[row].row, added[row].row, columns);
    }
}

void low_rank_add_to_token(const Pass *pass, size_t row, Value *x)
{
    const Model *model = pass->model;
    for (const LowRank *change = model->token_changes; change; change = change->next) {
        /* Each row has its own part of the scratch, as an operand of one token. */
        const ChangeScratch *scratch = &pass->changes[change->slot];
        size_t rank = change->b.columns, first = row * column_groups(model->largest_rank);
        Operand operand = { 1, rank, scratch->operand.groups + first,
                            scratch->operand.bytes + first, scratch->operand.lowest_steps + row };
        Value *narrow = row_values(scratch->values, row);
        matrix_read_row(&change->a, (size_t)pass->rows[row].token, narrow);
        scale_values(pass->kernels, narrow, rank, change->scale);
        pass->kernels->quantize(narrow, &operand, 0);
        for (size_t column = 0; column < change->b.rows; column += STRIP_ROWS) {
            StripValues added;
            pass->kernels->product(&change->b, column / STRIP_ROWS, &operand, &added);
            pass->kernels->add(x + column, added.row,
                               MIN(change->b.rows - column, (size_t)STRIP_ROWS));
        }
    }
}
