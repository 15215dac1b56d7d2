/* Chooses the next token, exactly as docs/sampling.md defines it. A Sampler holds tables and
 * scratch, but nothing that one step leaves for the next: one serves every sequence in turn. */
#ifndef INT_DECODE_SAMPLER_H
#define INT_DECODE_SAMPLER_H

#include "int/decode/candidates.h"
#include "int/decode/request.h"
#include "int/decode/softmax.h"
#include "tok/grammar/matcher.h"

enum { PROBABILITY_BITS = 31 };
#define PROBABILITY_SCALE (UINT64_C(1) << PROBABILITY_BITS)

typedef enum { ROLE_ORDINARY, ROLE_END, ROLE_PADDING } TokenRole;

typedef struct Sampler Sampler;

/* Arena bytes for sampler_create. */
size_t sampler_size(size_t vocab);
/* roles has a TokenRole for each of 1 to VOCAB_MAX logits. NULL if mem is too small. */
MUST_USE Sampler *sampler_create(const uint8_t *roles, size_t vocab, Arena *mem);

/* What one request asks of the sampler. Without a matcher, it must leave some token allowed. */
typedef struct {
    Sampling sampling;
    const LogitBias *biases;
    size_t bias_count;
    uint32_t choice;
    bool ignore_eos;
    Matcher *matcher; /* NULL, or only what it allows is chosen; the caller then advances it */
} SamplerRules;

/* In id order. The weights add up to PROBABILITY_SCALE exactly; a very small one may be 0.
 * Empty where sampler_choose gives TOKEN_NONE. */
typedef struct {
    const Candidate *items;
    size_t count;
} Distribution;

/* history is the prompt and the answer so far. The result lasts until the sampler's next use. */
Distribution sampler_distribution(Sampler *sampler, const SamplerRules *rules,
                                  const int32_t *logits, const int32_t *history, size_t position);

bool distribution_is_exact(Distribution distribution);

/* Uniform below PROBABILITY_SCALE, and a function of these three alone. */
uint32_t sampler_random(uint64_t seed, uint32_t choice, uint64_t position);

/* The token for `position`, which is also the length of history. TOKEN_NONE if the matcher gave up,
 * or allows no token that the other rules do: then matcher_may_end says if the text is complete. */
int32_t sampler_choose(Sampler *sampler, const SamplerRules *rules, const int32_t *logits,
                       const int32_t *history, size_t position);

/* Fills in chosen->logprob, and lists up to top_count of the likeliest tokens that are not padding,
 * from the logits as they are. Returns how many it listed. */
size_t sampler_score(Sampler *sampler, const int32_t *logits, TokenScore *chosen, TokenScore *top,
                     size_t top_count);

#endif
