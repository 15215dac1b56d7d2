/* Loading cuts the work by task and by read; neither cut may show in the result. */
#include "int/model/load.h"

#include "kernels/pack.h"
#include "tests/int/model/open.h"

/* Several tasks, and panels that are longer than one read. */
static Generated large_model(void)
{
    Generated model = *generated_model("qwen2");
    model.hidden = 40 * (size_t)GROUP_COLUMNS;
    return model;
}

static bool load(const Gguf *gguf, size_t threads, Model **model, Error *err)
{
    CHECK_OK(model_plan(gguf, (ModelModes){ 0 }, test_arena(), model, err), *err);
    CHECK((*model)->matrix_bytes > 4 * MIB);
    uint8_t *memory = test_alloc((*model)->matrix_bytes);
    Pool *pool = pool_create(threads);
    bool loaded = model_load(*model, gguf, pool, memory, err);
    pool_destroy(pool);
    return loaded;
}

static void check_matrix(const Gguf *gguf, const MatrixSource *source)
{
    Matrix whole = *source->matrix;
    size_t stride = gguf_row_bytes(source->tensor->type, whole.columns);
    uint8_t *rows = test_alloc(whole.rows * stride);
    Error err;
    CHECK_OK(gguf_read_tensor(gguf, source->tensor, source->first_row * stride, whole.rows * stride,
                              rows, &err),
             err);
    matrix_attach(&whole, test_alloc(matrix_bytes(&whole)));
    CHECK_EQ(matrix_pack_rows(&whole, source->tensor->type, 0, whole.rows, rows), whole.rows);
    CHECK_BYTES(source->matrix->panels, whole.panels, matrix_bytes(&whole));
}

TEST(pack_at_load_equals_packing_each_matrix_whole)
{
    Generated generated = large_model();
    Gguf *gguf = generated_open(&generated);
    for (size_t threads = 1; threads <= 64; threads *= 8) {
        Model *model;
        Error err;
        CHECK_OK(load(gguf, threads, &model, &err), err);
        for (const MatrixSource *source = model->sources; source; source = source->next)
            check_matrix(gguf, source);
    }
    gguf_close(gguf);
}

TEST(pack_at_load_reports_the_first_bad_row_on_any_threads)
{
    Generated generated = large_model();
    generated.omit = generated.extra.name = "blk.0.ffn_up.weight";
    generated.extra.columns = generated.width;
    generated.extra.rows = generated.hidden;
    generated.extra.fill = 0x7f800000;
    Gguf *gguf = generated_open(&generated);
    for (size_t threads = 1; threads <= 64; threads *= 8) {
        Model *model;
        Error err;
        CHECK(!load(gguf, threads, &model, &err));
        CHECK_CONTAINS(err.text, "'blk.0.ffn_up.weight' holds a NaN or an infinity in row 0");
    }
    gguf_close(gguf);
}
