#include "int/model/linear.h"

/* Enough tasks that an uneven finish costs little, and few enough that a thread streams weights. */
enum { TASKS_PER_THREAD = 12 };

typedef struct {
    Pass *pass;
    RowValues input;
    const Norm *norm;
} InputJob;

static void input_task(void *context, size_t row, size_t worker)
{
    const InputJob *job = context;
    const Pass *pass = job->pass;
    const Value *x = row_values(job->input, row);
    if (job->norm) {
        pass->kernels->norm(job->norm, x, pass->workers[worker].vector);
        x = pass->workers[worker].vector;
    }
    pass->kernels->quantize(x, &pass->operand, row);
}

void linear_input(Pass *pass, RowValues input, size_t columns, const Norm *norm)
{
    pass->operand.tokens = pass->count;
    pass->operand.columns = columns;
    pool_for(pass->pool, pass->count, input_task, &(InputJob){ pass, input, norm });
}

typedef struct {
    const Pass *pass;
    const Linear *const *linears;
    Destination destination;
    size_t strips, tasks;
} ProductJob;

static size_t strip_count(const Linear *linear)
{
    return (linear->matrix.rows + STRIP_ROWS - 1) / STRIP_ROWS;
}

static void deliver(const ProductJob *job, size_t row, size_t column, const Value *values,
                    size_t count)
{
    const Pass *pass = job->pass;
    if (job->destination == INTO_INNER) {
        Value *to = row_values(pass->inner, row) + column;
        for (size_t i = 0; i < count; i++)
            to[i] = values[i];
    } else if (job->destination == INTO_RESIDUAL) {
        pass->kernels->add(row_values(pass->residual, row) + column, values, count);
    } else {
        int32_t *to = pass->rows[row].logits + column;
        for (size_t i = 0; i < count; i++)
            to[i] = (int32_t)saturate(
                round_shift(values[i], VALUE_FRACTION_BITS - LOGIT_FRACTION_BITS), INT32_MAX);
    }
}

/* Strips are numbered through all of the job's matrices. */
static void run_strip(const ProductJob *job, size_t strip, StripValues *results)
{
    const Pass *pass = job->pass;
    const Linear *const *linear = job->linears;
    size_t column = 0;
    for (; strip >= strip_count(*linear); linear++) {
        strip -= strip_count(*linear);
        column += (*linear)->matrix.rows;
    }
    size_t first = strip * STRIP_ROWS,
           count = MIN((*linear)->matrix.rows - first, (size_t)STRIP_ROWS);
    pass->kernels->product(&(*linear)->matrix, strip, &pass->operand, results);
    for (size_t row = 0; row < pass->count; row++) {
        if ((*linear)->bias)
            pass->kernels->add(results[row].row, (*linear)->bias + first, count);
        deliver(job, row, column + first, results[row].row, count);
    }
}

static void product_task(void *context, size_t task, size_t worker)
{
    const ProductJob *job = context;
    size_t end = job->strips * (task + 1) / job->tasks;
    for (size_t strip = job->strips * task / job->tasks; strip < end; strip++)
        run_strip(job, strip, job->pass->workers[worker].strips);
}

void linear_apply(Pass *pass, const Linear *const *linears, size_t count, Destination destination)
{
    ProductJob job = { .pass = pass, .linears = linears, .destination = destination };
    for (size_t i = 0; i < count; i++) {
        ASSERT(linears[i]->matrix.columns == pass->operand.columns);
        job.strips += strip_count(linears[i]);
    }
    size_t most =
        pass->count > FEW_TOKENS ? job.strips : TASKS_PER_THREAD * pool_threads(pass->pool);
    job.tasks = MIN(job.strips, most);
    pool_for(pass->pool, job.tasks, product_task, &job);
}
