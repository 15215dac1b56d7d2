#include "int/model/load.h"

#include "kernels/pack.h"
#include "rt/platform.h"

enum {
    READ_BYTES = 4 * MAX_COLUMNS, /* holds the longest row */
    /* Threads work this far apart, so that two seldom wait for one fresh huge page. */
    TASK_BYTES = 2 << 20,
};

typedef struct {
    const Gguf *gguf;
    const MatrixSource *source;
    size_t first, end; /* rows of the matrix, whole panels but for its last */
    bool failed;
    Error err;
} LoadTask;

typedef struct {
    LoadTask *tasks;
    _Atomic size_t some_failure; /* the index of a task that failed, or SIZE_MAX */
} Load;

static size_t row_bytes(const MatrixSource *source)
{
    return gguf_row_bytes(source->tensor->type, source->matrix->columns);
}

static bool pack_rows(const LoadTask *task, Error *err)
{
    const GgufTensor *tensor = task->source->tensor;
    size_t stride = row_bytes(task->source), at_once = READ_BYTES / stride;
    uint8_t bytes[READ_BYTES];
    if (os_stop_requested())
        return fail(err, "stopped while loading");
    for (size_t first = task->first; first < task->end; first += at_once) {
        size_t rows = MIN(at_once, task->end - first), file_row = task->source->first_row + first;
        if (!gguf_read_tensor(task->gguf, tensor, file_row * stride, rows * stride, bytes, err))
            return false;
        for (size_t i = 0; i < rows; i++) {
            if (!matrix_pack_row(task->source->matrix, tensor->type, first + i, bytes + i * stride))
                return fail(err, "tensor '%s' holds a NaN or an infinity in row %zu", tensor->name,
                            file_row + i);
        }
    }
    return true;
}

/* Only tasks after a failed one are skipped, so the first failure is the same whatever the
 * threads do. */
static void load_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    Load *load = context;
    LoadTask *task = &load->tasks[index];
    if (index > load->some_failure)
        return;
    task->failed = !pack_rows(task, &task->err);
    if (task->failed)
        load->some_failure = index;
}

/* Counts the tasks, and with an array also writes them. */
static size_t list_tasks(const Model *model, const Gguf *gguf, LoadTask *tasks)
{
    size_t count = 0;
    for (const MatrixSource *source = model->sources; source; source = source->next) {
        size_t rows = source->matrix->rows,
               step = round_up(TASK_BYTES / row_bytes(source), PANEL_ROWS);
        for (size_t first = 0; first < rows; first += step, count++) {
            if (tasks)
                tasks[count] =
                    (LoadTask){ gguf, source, first, MIN(first + step, rows), .failed = false };
        }
    }
    return count;
}

bool model_load(Model *model, const Gguf *gguf, Pool *pool, uint8_t *memory, Error *err)
{
    for (const MatrixSource *source = model->sources; source; source = source->next) {
        matrix_attach(source->matrix, memory);
        memory += matrix_bytes(source->matrix);
    }
    if (model->tied)
        model->output.matrix = model->tokens;

    size_t count = list_tasks(model, gguf, NULL);
    Arena mem;
    if (!arena_create(&mem, count * sizeof(LoadTask) + ARENA_BLOCK_OVERHEAD, err))
        return false;
    Load load = { .tasks = ARENA_ARRAY(&mem, LoadTask, count), .some_failure = SIZE_MAX };
    ASSERT(load.tasks);
    list_tasks(model, gguf, load.tasks);
    pool_for(pool, count, load_task, &load);
    for (size_t i = count; i-- > 0;) {
        if (load.tasks[i].failed)
            *err = load.tasks[i].err;
    }
    arena_destroy(&mem);
    return load.some_failure == SIZE_MAX && gguf_check_unchanged(gguf, err);
}
