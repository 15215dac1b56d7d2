/* The log-probability of continuations. Several sequences run in each pass, and a prefix that they
 * share is computed once. No result depends on either. */
#ifndef INT_EVAL_LIKELIHOOD_H
#define INT_EVAL_LIKELIHOOD_H

#include "int/cache/prefix_tree.h"
#include "int/decode/softmax.h"
#include "tok/tokenizer.h"

enum { LIKELIHOOD_LOGIT_ROWS = 64, LIKELIHOOD_BITS = 32 };

typedef struct {
    Tokens tokens;                /* the prompt, then the continuation; no more than the context */
    int64_t logprob;              /* of the continuation, with LIKELIHOOD_BITS fraction bits */
    uint8_t digest[SHA256_BYTES]; /* of the logits after the prompt */
} Branch;

typedef struct {
    size_t prompt; /* the first so many tokens of every branch are the same; 1 to all but one */
    Branch *branches;
    size_t count;
    uint8_t digest[SHA256_BYTES]; /* of the logits at the end of the prompt */
} Fork;

typedef struct Strand Strand;

typedef struct {
    Instance *instance;
    PrefixTree tree;
    ExpTable *exp;
    Strand *strands; /* those that hold a sequence */
    size_t seated;
    Row *rows;
    int32_t *logits;
    struct ScoredRow *scored;
    size_t row_count, scored_count;
    size_t rows_run; /* since the start */
} Likelihood;

/* Takes over the instance's cache, which is empty. */
MUST_USE bool likelihood_start(Likelihood *scorer, Instance *instance, Arena *mem, Error *err);
/* Fills in the logprobs and the digests, which start as zeros. */
MUST_USE bool likelihood_score(Likelihood *scorer, Fork *forks, size_t count, Error *err);

#endif
