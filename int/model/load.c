#include "int/model/load.h"

#include "int/model/source.h"
#include "kernels/pack.h"
#include "rt/platform.h"
#include "rt/ranges.h"

enum { TASK_BYTES = 2 << 20 };

/* A strip. After the last, `source` is NULL. */
typedef struct {
    const MatrixSource *source;
    size_t row;
} Cursor;

typedef struct {
    Cursor start, end;
    bool failed;
    Error err;
} LoadTask;

typedef struct {
    LoadTask *tasks;
    uint8_t *buffers; /* one for each thread */
    size_t buffer_bytes;
    _Atomic size_t some_failure; /* the index of a task that failed, or SIZE_MAX */
} Load;

static Cursor advance(Cursor at, size_t rows)
{
    at.row += rows;
    return at.row < at.source->matrix->rows ? at : (Cursor){ at.source->next, 0 };
}

static bool pack_rows(Cursor at, Cursor end, uint8_t *buffer, Error *err)
{
    if (os_stop_requested())
        return fail(err, "stopped while loading");
    while (at.source && (at.source != end.source || at.row < end.row)) {
        size_t left = (at.source == end.source ? end.row : at.source->matrix->rows) - at.row;
        size_t rows = MIN(source_rows_per_read(at.source, PANEL_ROWS), left);
        if (!source_read(at.source, at.row, rows, buffer, err) ||
            !source_pack(at.source, at.row, rows, buffer, err))
            return false;
        at = advance(at, rows);
    }
    return true;
}

/* In long ranges, since two threads that fault on one huge page would both clear it. Only tasks
 * after a failed one are skipped, so the first failure is the same whatever the threads do. */
static void load_range(void *context, size_t first, size_t end, size_t worker)
{
    Load *load = context;
    for (size_t index = first; index < end && index < load->some_failure; index++) {
        LoadTask *task = &load->tasks[index];
        task->failed = !pack_rows(task->start, task->end,
                                  load->buffers + worker * load->buffer_bytes, &task->err);
        if (task->failed)
            load->some_failure = index;
    }
}

/* Every task but the last fills TASK_BYTES or more. */
static size_t list_tasks(const Model *model, LoadTask *tasks)
{
    size_t count = 0;
    for (Cursor at = { model->sources, 0 }; at.source; count++) {
        Cursor start = at;
        for (size_t bytes = 0; at.source && bytes < TASK_BYTES; at = advance(at, STRIP_ROWS)) {
            const Matrix *matrix = at.source->matrix;
            bytes += STRIP_ROWS / PANEL_ROWS * matrix->planes * matrix->plane_bytes;
        }
        tasks[count] = (LoadTask){ .start = start, .end = at };
    }
    return count;
}

bool model_load(Model *model, const Gguf *gguf, Pool *pool, uint8_t *memory, Error *err)
{
    Load load = { .some_failure = SIZE_MAX };
    for (const MatrixSource *source = model->sources; source; source = source->next) {
        matrix_attach(source->matrix, memory);
        memory += matrix_bytes(source->matrix);
        size_t read_bytes = source_rows_per_read(source, PANEL_ROWS) * source_row_bytes(source);
        load.buffer_bytes = MAX(load.buffer_bytes, round_up(read_bytes, CACHE_LINE));
    }
    if (model->tied)
        model->output.matrix = model->tokens;

    size_t most_tasks = model->matrix_bytes / TASK_BYTES + 1;
    size_t bytes = most_tasks * sizeof(LoadTask) + pool_threads(pool) * load.buffer_bytes;
    Arena mem;
    if (!arena_create(&mem, bytes + 2 * (size_t)ARENA_BLOCK_OVERHEAD, err))
        return false;
    load.tasks = ARENA_ARRAY(&mem, LoadTask, most_tasks);
    load.buffers = arena_array(&mem, pool_threads(pool), load.buffer_bytes);
    ASSERT(load.tasks && load.buffers);
    size_t count = list_tasks(model, load.tasks);
    ranges_for(pool, count, load_range, &load);
    for (size_t i = count; i-- > 0;) {
        if (load.tasks[i].failed)
            *err = load.tasks[i].err;
    }
    arena_destroy(&mem);
    return load.some_failure == SIZE_MAX && gguf_check_unchanged(gguf, err);
}
