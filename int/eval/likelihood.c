#include "int/eval/likelihood.h"

#include "int/audit/digest.h"

/* What one sequence runs: a fork's prompt, or the rest of one of its branches. */
struct Strand {
    Branch *branches; /* whose next tokens its logits score */
    size_t branch_count;
    size_t first_scored, end; /* positions */
    uint8_t *digest;
    KvSequence *sequence;
};

typedef struct ScoredRow {
    const Strand *strand;
    size_t position;
    LogSoftmax softmax;
    uint8_t hash[SHA256_BYTES];
} ScoredRow;

bool likelihood_start(Likelihood *scorer, Instance *instance, Arena *mem, Error *err)
{
    const InstanceInfo *info = instance_info(instance);
    if (info->vocabulary > VOCAB_MAX)
        return fail(err, "the model has %zu tokens; scoring takes %d", info->vocabulary, VOCAB_MAX);
    *scorer = (Likelihood){ .instance = instance };
    scorer->exp = ARENA_NEW(mem, ExpTable);
    scorer->strands = ARENA_ARRAY(mem, Strand, info->sequences);
    scorer->rows = ARENA_ARRAY(mem, Row, info->batch);
    scorer->logits = ARENA_ARRAY(mem, int32_t, LIKELIHOOD_LOGIT_ROWS * info->vocabulary);
    scorer->scored = ARENA_ARRAY(mem, ScoredRow, LIKELIHOOD_LOGIT_ROWS);
    if (!scorer->exp || !scorer->strands || !scorer->rows || !scorer->logits || !scorer->scored ||
        mem->cap - mem->used < prefix_tree_size(instance_cache(instance)))
        return fail(err, "no room to score %zu sequences", info->sequences);
    exp_table_init(scorer->exp);
    prefix_tree_init(&scorer->tree, instance_cache(instance), mem);
    return true;
}

/* ---- A pass ---- */

static void digest_row(void *context, size_t index, size_t worker)
{
    (void)worker;
    const Likelihood *scorer = context;
    size_t vocab = instance_info(scorer->instance)->vocabulary;
    const int32_t *logits = scorer->logits + index * vocab;
    scorer->scored[index].softmax = log_softmax(scorer->exp, logits, vocab);
    digest_step(scorer->scored[index].hash, logits, vocab, NULL);
}

/* Bound: a term is above -2^49, and the sum stops at -2^62. */
static void take_row(const ScoredRow *row, const int32_t *logits)
{
    const Strand *strand = row->strand;
    for (size_t i = 0; i < strand->branch_count; i++) {
        Branch *branch = &strand->branches[i];
        int64_t term = log_softmax_at(&row->softmax, logits[branch->tokens.ids[row->position + 1]]);
        branch->logprob =
            saturate(branch->logprob + round_shift(term, LOG_TOTAL_BITS - LIKELIHOOD_BITS),
                     INT64_C(1) << 62);
    }
    uint8_t both[2][SHA256_BYTES];
    memcpy(both[0], strand->digest, SHA256_BYTES);
    memcpy(both[1], row->hash, SHA256_BYTES);
    sha256(both, sizeof both, strand->digest);
}

static bool run_pass(Likelihood *scorer, Error *err)
{
    size_t vocab = instance_info(scorer->instance)->vocabulary;
    instance_forward(scorer->instance, scorer->rows, scorer->row_count);
    if (instance_failure(scorer->instance))
        return fail(err, "%s", instance_failure(scorer->instance)->text);
    pool_for(instance_pool(scorer->instance), scorer->scored_count, digest_row, scorer);
    for (size_t i = 0; i < scorer->scored_count; i++)
        take_row(&scorer->scored[i], scorer->logits + i * vocab);
    scorer->rows_run += scorer->row_count;
    scorer->row_count = scorer->scored_count = 0;
    return true;
}

static bool add_row(Likelihood *scorer, const Strand *strand, size_t position, Error *err)
{
    const InstanceInfo *info = instance_info(scorer->instance);
    int32_t *logits = NULL;
    if (position >= strand->first_scored) {
        logits = scorer->logits + scorer->scored_count * info->vocabulary;
        scorer->scored[scorer->scored_count++] =
            (ScoredRow){ .strand = strand, .position = position };
    }
    scorer->rows[scorer->row_count++] = (Row){ .sequence = strand->sequence,
                                               .position = (uint32_t)position,
                                               .token = strand->branches->tokens.ids[position],
                                               .logits = logits };
    bool full = scorer->row_count == info->batch || scorer->scored_count == LIKELIHOOD_LOGIT_ROWS;
    return !full || run_pass(scorer, err);
}

/* ---- Sequences ---- */

/* Runs the seated strands to their ends, and leaves their pages to the tree. */
static bool run_seated(Likelihood *scorer, Error *err)
{
    const Strand *end = scorer->strands + scorer->seated;
    for (const Strand *strand = scorer->strands; strand < end; strand++)
        for (size_t at = strand->sequence->length; at < strand->end; at++)
            if (!add_row(scorer, strand, at, err))
                return false;
    if (scorer->row_count && !run_pass(scorer, err))
        return false;
    for (const Strand *strand = scorer->strands; strand < end; strand++) {
        prefix_tree_add(&scorer->tree, strand->sequence, strand->branches->tokens.ids);
        instance_truncate(scorer->instance, strand->sequence, 0);
    }
    scorer->seated = 0;
    return true;
}

static bool try_seat(Likelihood *scorer, Strand strand)
{
    if (scorer->seated == instance_info(scorer->instance)->sequences)
        return false;
    strand.sequence = instance_sequence(scorer->instance, scorer->seated);
    prefix_tree_extend(&scorer->tree, strand.sequence, strand.branches->tokens.ids,
                       strand.first_scored);
    if (!prefix_tree_reserve(&scorer->tree, strand.sequence, strand.end)) {
        instance_truncate(scorer->instance, strand.sequence, 0);
        return false;
    }
    scorer->strands[scorer->seated++] = strand;
    return true;
}

static bool seat(Likelihood *scorer, Strand strand, Error *err)
{
    if (strand.first_scored == strand.end || try_seat(scorer, strand))
        return true;
    if (!run_seated(scorer, err))
        return false;
    ASSERT(try_seat(scorer, strand)); /* the cache holds a whole context */
    return true;
}

/* The prompts come first, so that the tree has them. Their last logits score every branch's first
 * token, and a branch of one token needs no more. */
bool likelihood_score(Likelihood *scorer, Fork *forks, size_t count, Error *err)
{
    for (Fork *fork = forks; fork < forks + count; fork++) {
        Strand strand = { fork->branches, fork->count, fork->prompt - 1, fork->prompt,
                          .digest = fork->digest };
        if (fork->count && !seat(scorer, strand, err))
            return false;
    }
    if (!run_seated(scorer, err))
        return false;
    for (Fork *fork = forks; fork < forks + count; fork++) {
        for (size_t i = 0; i < fork->count; i++) {
            Branch *branch = &fork->branches[i];
            Strand strand = { branch, 1, fork->prompt, branch->tokens.count - 1,
                              .digest = branch->digest };
            if (!seat(scorer, strand, err))
                return false;
        }
    }
    return run_seated(scorer, err);
}
