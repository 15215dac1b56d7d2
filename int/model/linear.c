#include "int/model/linear.h"

#include "int/model/low_rank.h"
#include "rt/ranges.h"

/* Results go to lines that another core may hold, so they are asked for this many rows early. */
enum { ROWS_AHEAD = 6 };

_Static_assert((int)STRIP_ROWS == (int)BLOCK_COLUMNS, "a strip is one block of the gate's product");

typedef struct {
    Pass *pass;
    RowValues input;
    const Norm *norm;
} InputJob;

static void input_task(void *context, size_t first, size_t end, size_t worker)
{
    const InputJob *job = context;
    const Pass *pass = job->pass;
    for (size_t row = first; row < end; row++) {
        const Value *x = row_values(job->input, row);
        if (job->norm) {
            pass->kernels->norm(job->norm, x, pass->workers[worker].vector);
            x = pass->workers[worker].vector;
        }
        pass->kernels->quantize(x, &pass->operand, row);
    }
}

void linear_input(Pass *pass, RowValues input, size_t columns, const Norm *norm)
{
    pass->operand.tokens = pass->count;
    pass->operand.columns = columns;
    ranges_for(pass->pool, pass->count, input_task, &(InputJob){ pass, input, norm });
}

typedef struct {
    const Pass *pass;
    const Linear *const *linears;
    Destination destination;
    size_t count;
} ProductJob;

/* The place of a strip's results, and how many of them are not padding. */
typedef struct {
    size_t column, count;
} Span;

void scale_values(const Kernels *kernels, Value *x, size_t count, Value factor)
{
    StripValues factors;
    for (size_t i = 0; i < STRIP_ROWS; i++)
        factors.row[i] = factor;
    for (size_t at = 0; at < count; at += STRIP_ROWS)
        kernels->multiply(x + at, factors.row, MIN(count - at, (size_t)STRIP_ROWS));
}

static void prefetch_destination(const ProductJob *job, size_t row, Span span)
{
    const Pass *pass = job->pass;
    if (row >= pass->count || job->destination == INTO_LOGITS)
        return;
    RowValues to = job->destination == INTO_RESIDUAL ? pass->residual : pass->inner;
    prefetch_bytes(row_values(to, row) + span.column, span.count * sizeof(Value));
}

static void deliver(const ProductJob *job, size_t row, Span span, const Value *restrict values)
{
    const Pass *pass = job->pass;
    if (job->destination == INTO_RESIDUAL) {
        pass->kernels->add(row_values(pass->residual, row) + span.column, values, span.count);
    } else if (job->destination == INTO_LOGITS) {
        int32_t *to = pass->rows[row].logits + span.column;
        for (size_t i = 0; i < span.count; i++)
            to[i] = value_as_logit(values[i]);
    } else {
        Value *to = row_values(pass->inner, row) + span.column;
        for (size_t i = 0; i < span.count; i++)
            to[i] = values[i];
    }
}

static void strip_product(const Pass *pass, const Linear *linear, size_t strip, size_t count,
                          StripValues *results, size_t worker)
{
    pass->kernels->product(&linear->matrix, strip, &pass->operand, results);
    for (size_t row = 0; linear->bias && row < pass->count; row++)
        pass->kernels->add(results[row].row, linear->bias + strip * STRIP_ROWS, count);
    if (linear->changes)
        low_rank_add(pass, linear->changes, strip, count, results, worker);
    for (size_t row = 0; linear->scale && row < pass->count; row++)
        scale_values(pass->kernels, results[row].row, count, linear->scale);
}

/* Strips are numbered through all of the job's matrices. */
static void run_strip(const ProductJob *job, size_t strip, size_t worker)
{
    const Pass *pass = job->pass;
    StripValues *results = pass->workers[worker].strips;
    const Linear *const *linear = job->linears;
    size_t column = 0;
    for (; strip >= matrix_strips(&(*linear)->matrix); linear++) {
        strip -= matrix_strips(&(*linear)->matrix);
        column += (*linear)->matrix.rows;
    }
    size_t first = strip * STRIP_ROWS;
    Span span = { column + first, MIN((*linear)->matrix.rows - first, (size_t)STRIP_ROWS) };
    for (size_t row = 0; row < ROWS_AHEAD; row++)
        prefetch_destination(job, row, span);

    bool activated = job->destination == INTO_HIDDEN, gated = activated && job->count == 2;
    StripValues *factors = results + pass->count;
    strip_product(pass, linear[0], strip, span.count, results, worker);
    if (gated)
        strip_product(pass, linear[1], strip, span.count, factors, worker);
    for (size_t row = 0; row < pass->count; row++) {
        prefetch_destination(job, row + ROWS_AHEAD, span);
        if (activated)
            pass->kernels->activate(pass->model->spec.architecture->activation, results[row].row,
                                    span.count);
        if (gated)
            pass->kernels->multiply(results[row].row, factors[row].row, span.count);
        deliver(job, row, span, results[row].row);
    }
}

static void product_task(void *context, size_t first, size_t end, size_t worker)
{
    const ProductJob *job = context;
    for (size_t strip = first; strip < end; strip++)
        run_strip(job, strip, worker);
}

void linear_apply(Pass *pass, const Linear *const *linears, size_t count, Destination destination)
{
    ProductJob job = { pass, linears, destination, count };
    size_t strips = 0;
    for (size_t i = 0; i < count; i++) {
        ASSERT(linears[i]->matrix.columns == pass->operand.columns);
        if (i == 0 || destination != INTO_HIDDEN)
            strips += matrix_strips(&linears[i]->matrix);
    }
    low_rank_prepare(pass, linears, count);
    ranges_for(pass->pool, strips, product_task, &job);
}

static void add_normed_task(void *context, size_t first, size_t end, size_t worker)
{
    (void)worker;
    const InputJob *job = context;
    const Pass *pass = job->pass;
    for (size_t row = first; row < end; row++) {
        Value *x = row_values(job->input, row);
        pass->kernels->norm(job->norm, x, x);
        pass->kernels->add(row_values(pass->residual, row), x, job->norm->width);
    }
}

void linear_add(Pass *pass, const Linear *linear, const Norm *norm)
{
    linear_apply(pass, &linear, 1, norm ? INTO_INNER : INTO_RESIDUAL);
    if (norm)
        ranges_for(pass->pool, pass->count, add_normed_task,
                   &(InputJob){ pass, pass->inner, norm });
}
