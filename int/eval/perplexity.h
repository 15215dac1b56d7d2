/* Perplexity and KL divergence by llama-perplexity's method: the text is cut into chunks, each is
 * run from an empty cache, and the second half of each is scored. */
#ifndef INT_EVAL_PERPLEXITY_H
#define INT_EVAL_PERPLEXITY_H

#include "int/eval/base_logits.h"
#include "int/eval/statistics.h"
#include "rt/platform.h"

enum { PERPLEXITY_SLICE_ROWS = 128 }; /* rows whose logits are held at once */

typedef struct {
    OsFile file;
    BaseLayout layout;
    int32_t *tokens; /* chunks * context of them, all within its vocabulary */
} BaseFile;

/* On success the caller closes out->file. Messages name the path. */
MUST_USE bool base_file_open(const char *path, Arena *mem, BaseFile *out, Error *err);

typedef struct {
    const int32_t *tokens; /* chunks * context of them, all within the model's vocabulary */
    size_t context, chunks;
    int32_t bos;          /* replaces the first token of every chunk, unless negative */
    const BaseFile *base; /* of the same vocabulary, context and tokens; or NULL */
    const OsFile *save;   /* gets every position's logits, as docs/commands.md lays out; or NULL */
    void (*progress)(size_t chunks_done, size_t chunks); /* may be NULL */
} PerplexityTask;

/* Statistics have STATISTIC_BITS fraction bits. A loss is -ln p of the token that came next. */
typedef struct {
    size_t scored;
    Statistics loss;
    /* With a base. */
    Statistics base_loss, kl, corrected_kl;
    Statistics same_top; /* of values that are 1 or 0 */
    size_t base_clipped;
} PerplexityReport;

/* Uses sequence 0 of the instance, whose context is at least the task's. */
MUST_USE bool perplexity_measure(Instance *instance, const PerplexityTask *task, Arena *mem,
                                 PerplexityReport *out, Error *err);

#endif
