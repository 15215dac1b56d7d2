#include "int/model/encoder.h"

#include "int/cache/kv_cache.h"
#include "int/model/bidirectional.h"
#include "int/model/forward.h"
#include "int/model/linear.h"
#include "int/model/pooling.h"

enum { ENCODER_BLOCKS = 6 };

/* The i-th passage of a pass has the i-th sequence. */
struct PassageEncoder {
    Pass *pass;
    KvCache *cache;
    WholeTexts texts; /* a causal model needs only the rows */
    Int128 *sums;     /* for each sequence, of its pooled rows */
    int32_t marker;   /* stands for the logits of a row that is pooled */
};

static size_t held_rows(const Model *model, PassLimits limits)
{
    return model->spec.architecture->bidirectional ? MAX(limits.rows, limits.context) : 0;
}

/* A line more than the widest, as in the pass. */
static size_t held_stride(const ModelSpec *spec)
{
    size_t columns = spec->width, line = CACHE_LINE / sizeof(Value);
    for (size_t i = 0; i < spec->layer_count; i++)
        columns = MAX(columns, spec->layers[i].heads * spec->head_size);
    return round_up(columns, line) + line;
}

uint64_t encoder_bytes(const Model *model, PassLimits limits)
{
    const ModelSpec *spec = &model->spec;
    size_t held = held_rows(model, limits);
    if (!spec->pooling)
        return 0;
    return sizeof(PassageEncoder) + MAX(held, limits.rows) * (sizeof(Row) + sizeof(bool)) +
           2 * held * held_stride(spec) * sizeof(Value) +
           PASSAGES_PER_PASS * spec->width * sizeof(Int128) +
           (size_t)ENCODER_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

PassageEncoder *encoder_create(Pass *pass, KvCache *cache, PassLimits limits, Arena *mem)
{
    const Model *model = pass->model;
    size_t held = held_rows(model, limits), stride = held_stride(&model->spec);
    PassageEncoder *encoder = ARENA_NEW(mem, PassageEncoder);
    ASSERT(encoder);
    WholeTexts *texts = &encoder->texts;
    encoder->pass = pass;
    encoder->cache = cache;
    encoder->sums = ARENA_ARRAY(mem, Int128, PASSAGES_PER_PASS * model->spec.width);
    texts->rows = ARENA_ARRAY(mem, Row, MAX(held, limits.rows));
    texts->in_second_text = ARENA_ARRAY(mem, bool, MAX(held, limits.rows));
    texts->residual = (RowValues){ ARENA_ARRAY(mem, Value, held * stride), stride };
    texts->queries = (RowValues){ ARENA_ARRAY(mem, Value, held * stride), stride };
    ASSERT(encoder->sums && texts->rows && texts->in_second_text && texts->residual.values &&
           texts->queries.values);
    /* Nothing turns in BERT, so one table serves every position. */
    for (size_t r = 0; held && r < pass->capacity; r++)
        rope_turns(&model->rope, model->spec.head_size, 0, &pass->turns[r].global);
    return encoder;
}

static bool is_pooled(const ModelSpec *spec, const Passage *passage, size_t position)
{
    bool first = spec->pooling == POOLING_FIRST ||
                 (spec->pooling == POOLING_RANK && spec->architecture->bidirectional);
    return spec->pooling == POOLING_MEAN || position == (first ? 0 : passage->count - 1);
}

static void add_rows(PassageEncoder *encoder, Passage *passage, size_t index, size_t end)
{
    const ModelSpec *spec = &encoder->pass->model->spec;
    KvSequence *sequence = &encoder->cache->sequences[index];
    WholeTexts *texts = &encoder->texts;
    if (!passage->done) {
        kv_truncate(encoder->cache, sequence, 0);
        memset(encoder->sums + index * spec->width, 0, spec->width * sizeof(Int128));
    }
    ASSERT(sequence->length == passage->done && end <= encoder->cache->shape.context);
    for (size_t at = passage->done; at < end; at++, texts->count++) {
        ASSERT((size_t)passage->ids[at] < encoder->pass->model->vocabulary);
        kv_append(encoder->cache, sequence, false);
        texts->rows[texts->count] =
            (Row){ sequence, (uint32_t)at, passage->ids[at],
                   is_pooled(spec, passage, at) ? &encoder->marker : NULL, false };
        texts->in_second_text[texts->count] = at >= passage->first_count;
    }
    passage->done = end;
}

/* The first passage always gets rows, and the others only if they fit whole. Returns how many have
 * all of theirs. */
static size_t list_rows(PassageEncoder *encoder, Passage *const *passages, size_t count)
{
    const Pass *pass = encoder->pass;
    Passage *first = passages[0];
    size_t end = pass->model->spec.architecture->bidirectional
                     ? first->count
                     : MIN(first->count, first->done + pass->capacity);
    encoder->texts.count = 0;
    add_rows(encoder, first, 0, end);
    size_t taken = end == first->count, pages = kv_pages_for(end);
    for (; taken && taken < MIN(count, (size_t)PASSAGES_PER_PASS); taken++) {
        Passage *next = passages[taken];
        pages += kv_pages_for(next->count);
        if (encoder->texts.count + next->count > pass->capacity ||
            pages > encoder->cache->shape.pages)
            break;
        add_rows(encoder, next, taken, next->count);
    }
    return taken;
}

static void add_to_sums(PassageEncoder *encoder, const Row *row, const Value *x)
{
    size_t width = encoder->pass->model->spec.width;
    Int128 *sums = encoder->sums + (size_t)(row->sequence - encoder->cache->sequences) * width;
    for (size_t i = 0; i < width; i++)
        sums[i] += x[i];
}

static void run_rows(PassageEncoder *encoder)
{
    Pass *pass = encoder->pass;
    WholeTexts *texts = &encoder->texts;
    if (pass->model->spec.architecture->bidirectional) {
        bidirectional_forward(pass, texts);
        for (size_t r = 0; r < texts->count; r++)
            add_to_sums(encoder, &texts->rows[r], row_values(texts->residual, r));
        return;
    }
    forward(pass, texts->rows, texts->count);
    for (size_t r = 0; r < pass->count; r++) {
        Value *x = row_values(pass->residual, r);
        pass->kernels->norm(&pass->model->output_norm, x, x);
        add_to_sums(encoder, &pass->rows[r], x);
    }
}

/* From the pooled values in pass->residual to logits in pass->inner. */
static void classify(Pass *pass)
{
    const Model *model = pass->model;
    linear_input(pass, pass->residual, model->spec.width, NULL);
    if (model->pooler.matrix.rows) {
        linear_apply(pass, (const Linear *[]){ &model->pooler }, 1, INTO_INNER);
        for (size_t r = 0; r < pass->count; r++)
            pooling_tanh(row_values(pass->inner, r), model->spec.width);
        linear_input(pass, pass->inner, model->spec.width, NULL);
    }
    linear_apply(pass, (const Linear *[]){ &model->classifier }, 1, INTO_INNER);
}

static void write_results(PassageEncoder *encoder, Passage *const *passages, size_t count)
{
    Pass *pass = encoder->pass;
    const ModelSpec *spec = &pass->model->spec;
    bool ranks = spec->pooling == POOLING_RANK;
    pass->count = count;
    for (size_t i = 0; i < count; i++)
        pooling_mean(encoder->sums + i * spec->width, spec->width,
                     spec->pooling == POOLING_MEAN ? passages[i]->count : 1,
                     row_values(pass->residual, i));
    if (ranks)
        classify(pass);
    for (size_t i = 0; i < count; i++) {
        const Passage *passage = passages[i];
        const Value *x = row_values(ranks ? pass->inner : pass->residual, i);
        if (pass->model->classifier.matrix.rows == 2)
            passage->output[0] = pooling_probability(x[0], x[1]);
        else if (passage->normalize)
            pooling_unit(x, passage->output_count, passage->output);
        else
            pooling_plain(x, passage->output_count, passage->output);
        kv_truncate(encoder->cache, &encoder->cache->sequences[i], 0);
    }
}

size_t encoder_run(PassageEncoder *encoder, Passage *const *passages, size_t count)
{
    size_t whole = list_rows(encoder, passages, count);
    run_rows(encoder);
    if (whole)
        write_results(encoder, passages, whole);
    return whole;
}
