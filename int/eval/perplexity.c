#include "int/eval/perplexity.h"

#include "int/decode/feed.h"
#include "rt/str.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ids and logits are copied as they lie");
_Static_assert((int)STATISTIC_BITS == (int)LOG_TOTAL_BITS, "losses are reported as computed");

static bool read_base(BaseFile *base, uint64_t size, Arena *mem, Error *err)
{
    const char *path = base->file.path;
    uint8_t header[BASE_HEADER_BYTES];
    size_t len = (size_t)MIN(size, sizeof header);
    if (!os_file_read_at(base->file, 0, header, len, err))
        return false;
    if (!base_layout_parse(str_make(header, len), size, &base->layout, err))
        return fail(err, "%s: %s", path, err->text);
    size_t count = base->layout.chunks * base->layout.context;
    base->tokens = ARENA_ARRAY(mem, int32_t, count);
    if (!base->tokens)
        return fail(err, "%s: no room for its %zu tokens", path, count);
    if (!os_file_read_at(base->file, sizeof header, base->tokens, count * sizeof(int32_t), err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (base->tokens[i] < 0 || (size_t)base->tokens[i] >= base->layout.vocab)
            return fail(err, "%s: token %zu has id %d, outside its vocabulary of %zu", path, i,
                        base->tokens[i], base->layout.vocab);
    return true;
}

bool base_file_open(const char *path, Arena *mem, BaseFile *out, Error *err)
{
    FileInfo info;
    if (!os_file_open(path, &out->file, &info, err))
        return false;
    if (read_base(out, info.size, mem, err))
        return true;
    os_file_close(out->file);
    return false;
}

typedef struct {
    int64_t loss;
    Comparison comparison;
    bool damaged; /* its row in the base file */
} Score;

typedef struct {
    Instance *instance;
    const PerplexityTask *task;
    size_t vocab;
    ExpTable *exp;
    int32_t *tokens; /* as fed, with BOS */
    Row *rows;
    Score *scores;
    size_t scored;

    /* The slice being scored. */
    int32_t *logits;
    uint8_t *base_rows;
    const int32_t *next;
} Scorer;

static void score_row(void *context, size_t index, size_t worker)
{
    (void)worker;
    const Scorer *scorer = context;
    const BaseFile *base = scorer->task->base;
    const int32_t *logits = scorer->logits + index * scorer->vocab;
    int32_t next = scorer->next[index];
    Score *score = &scorer->scores[scorer->scored + index];
    LogSoftmax ours = log_softmax(scorer->exp, logits, scorer->vocab);
    score->loss = -log_softmax_at(&ours, logits[next]);
    score->damaged =
        base && !base_row_compare(scorer->exp, scorer->base_rows + index * base->layout.row_bytes,
                                  logits, scorer->vocab, &ours, next, &score->comparison);
}

static bool score_slice(Scorer *scorer, const int32_t *next, size_t count, Error *err)
{
    const BaseFile *base = scorer->task->base;
    if (base) {
        size_t row_bytes = base->layout.row_bytes;
        if (!os_file_read_at(base->file, base->layout.rows_offset + scorer->scored * row_bytes,
                             scorer->base_rows, count * row_bytes, err))
            return false;
    }
    scorer->next = next;
    pool_for(instance_pool(scorer->instance), count, score_row, scorer);
    for (; count; count--, scorer->scored++)
        if (base && scorer->scores[scorer->scored].damaged)
            return fail(err, "%s: row %zu is damaged: it does not hold probabilities",
                        base->file.path, scorer->scored);
    return true;
}

/* Runs positions [begin, end) of a chunk, with their logits. */
static bool run_span(Scorer *scorer, const int32_t *chunk, size_t begin, size_t end, bool scored,
                     Error *err)
{
    const OsFile *save = scorer->task->save;
    KvSequence *sequence = instance_sequence(scorer->instance, 0);
    for (size_t at = begin; at < end; at += PERPLEXITY_SLICE_ROWS) {
        size_t count = MIN(end - at, (size_t)PERPLEXITY_SLICE_ROWS);
        size_t wanted = scored || save ? count : 0;
        feed_tokens(scorer->instance, sequence, chunk + at, count, scorer->logits, wanted,
                    scorer->rows);
        if (instance_failure(scorer->instance))
            return fail(err, "%s", instance_failure(scorer->instance)->text);
        if (save &&
            !os_file_write(*save, scorer->logits, count * scorer->vocab * sizeof(int32_t), err))
            return false;
        if (scored && !score_slice(scorer, chunk + at + 1, count, err))
            return false;
    }
    return true;
}

static bool run_chunk(Scorer *scorer, const int32_t *chunk, Error *err)
{
    size_t context = scorer->task->context;
    instance_truncate(scorer->instance, instance_sequence(scorer->instance, 0), 0);
    return run_span(scorer, chunk, 0, context / 2, false, err) &&
           run_span(scorer, chunk, context / 2, context - 1, true, err) &&
           (!scorer->task->save || run_span(scorer, chunk, context - 1, context, false, err));
}

static bool save_header(const Scorer *scorer, Error *err)
{
    const PerplexityTask *task = scorer->task;
    const uint32_t fields[] = { (uint32_t)scorer->vocab, (uint32_t)task->context,
                                (uint32_t)task->chunks, LOGIT_FRACTION_BITS };
    return os_file_write(*task->save, "ILOGITS1", 8, err) &&
           os_file_write(*task->save, fields, sizeof fields, err) &&
           os_file_write(*task->save, scorer->tokens,
                         task->chunks * task->context * sizeof(int32_t), err);
}

static void summarize(const Score *scores, size_t count, int64_t *column, PerplexityReport *out)
{
    *out = (PerplexityReport){ .scored = count };
    Statistics *const results[] = { &out->loss, &out->base_loss, &out->kl, &out->corrected_kl,
                                    &out->same_top };
    for (size_t field = 0; field < COUNT_OF(results); field++) {
        for (size_t i = 0; i < count; i++) {
            const Comparison *base = &scores[i].comparison;
            const int64_t values[] = { scores[i].loss, base->base_loss, base->kl,
                                       base->corrected_kl,
                                       (int64_t)base->same_top << STATISTIC_BITS };
            column[i] = values[field];
        }
        *results[field] = statistics_of(column, count);
    }
    for (size_t i = 0; i < count; i++)
        out->base_clipped += scores[i].comparison.base_clipped;
}

bool perplexity_measure(Instance *instance, const PerplexityTask *task, Arena *mem,
                        PerplexityReport *out, Error *err)
{
    size_t vocab = instance_info(instance)->vocabulary;
    if (vocab > VOCAB_MAX)
        return fail(err, "the model has %zu tokens; scoring takes %d", vocab, VOCAB_MAX);
    size_t token_count = task->chunks * task->context;
    size_t score_count = task->chunks * scored_per_chunk(task->context);
    Scorer scorer = { .instance = instance, .task = task, .vocab = vocab };
    scorer.exp = ARENA_NEW(mem, ExpTable);
    scorer.tokens = ARENA_ARRAY(mem, int32_t, token_count);
    scorer.rows = ARENA_ARRAY(mem, Row, PERPLEXITY_SLICE_ROWS);
    scorer.scores = ARENA_ARRAY(mem, Score, score_count);
    scorer.logits = ARENA_ARRAY(mem, int32_t, PERPLEXITY_SLICE_ROWS * vocab);
    scorer.base_rows =
        arena_array(mem, PERPLEXITY_SLICE_ROWS, task->base ? task->base->layout.row_bytes : 0);
    int64_t *column = ARENA_ARRAY(mem, int64_t, score_count);
    if (!scorer.exp || !scorer.tokens || !scorer.rows || !scorer.scores || !scorer.logits ||
        !scorer.base_rows || !column)
        return fail(err, "no room to score %zu tokens; use fewer chunks", token_count);
    exp_table_init(scorer.exp);
    memcpy(scorer.tokens, task->tokens, token_count * sizeof(int32_t));
    for (size_t chunk = 0; chunk < task->chunks && task->bos >= 0; chunk++)
        scorer.tokens[chunk * task->context] = task->bos;
    if (task->save && !save_header(&scorer, err))
        return false;

    for (size_t chunk = 0; chunk < task->chunks; chunk++) {
        if (!run_chunk(&scorer, scorer.tokens + chunk * task->context, err))
            return false;
        if (task->progress)
            task->progress(chunk + 1, task->chunks);
    }
    summarize(scorer.scores, score_count, column, out);
    return true;
}
