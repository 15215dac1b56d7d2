#include "int/eval/likelihood.h"

#include <math.h>

#include "int/audit/suite.h"
#include "int/decode/feed.h"
#include "tests/int/model/open.h"

enum { FORKS = 3, BRANCHES = 3, CONTEXT = 96 };

/* Alone, from an empty cache, and in double precision. */
static double plain_logprob(Instance *instance, Tokens tokens, size_t prompt)
{
    size_t vocab = instance_info(instance)->vocabulary, scored = tokens.count - prompt;
    int32_t *logits = test_alloc(scored * vocab * sizeof *logits);
    Row rows[CONTEXT];
    KvSequence *sequence = instance_sequence(instance, 0);
    instance_truncate(instance, sequence, 0);
    feed_tokens(instance, sequence, tokens.ids, tokens.count - 1, logits, scored, rows);
    double sum = 0;
    for (size_t i = 0; i < scored; i++, logits += vocab) {
        double total = 0;
        for (size_t id = 0; id < vocab; id++)
            total += exp(ldexp(logits[id] - logits[tokens.ids[prompt + i]], -LOGIT_FRACTION_BITS));
        sum -= log(total);
    }
    return sum;
}

/* One prompt crosses a page, one is a single token, and the first branch of each is one token. */
static void make_forks(Fork *forks)
{
    const size_t prompts[FORKS] = { 70, 1, (size_t)test_random_range(2, 20) };
    for (size_t f = 0; f < FORKS; f++) {
        Branch *branches = test_alloc(BRANCHES * sizeof *branches);
        forks[f] = (Fork){ prompts[f], branches, .count = BRANCHES };
        for (size_t b = 0; b < BRANCHES; b++) {
            size_t count = prompts[f] + (b ? (size_t)test_random_range(2, 5) : 1);
            branches[b].tokens = (Tokens){ test_alloc(count * sizeof(int32_t)), count };
            for (size_t i = 0; i < count; i++)
                branches[b].tokens.ids[i] = b && i < prompts[f]
                                                ? branches[0].tokens.ids[i]
                                                : (int32_t)test_random_range(0, 255);
        }
    }
}

/* The cache is too small to keep every prompt, and the batch splits them. */
TEST(likelihood_of_shared_prefixes_is_that_of_plain_runs)
{
    for (const char *const *name = suite_numbered(LATEST_SUITE)->generated_models; *name; name++) {
        const Generated *model = generated_model(*name);
        if (!model->window && model != generated_model("llama") &&
            model != generated_model("qwen35"))
            continue;
        InstanceOptions options = { .threads = 1,
                                    .context = CONTEXT,
                                    .batch = 23,
                                    .sequences = 4,
                                    .cache_tokens = 3 * TILE_KEYS,
                                    .poison = true };
        Gguf *file = generated_open(model);
        Instance *instance, *plain;
        Likelihood scorer;
        Fork forks[FORKS];
        Error err;
        make_forks(forks);
        CHECK_OK(instance_open(file, &options, &instance, &err), err);
        CHECK_OK(instance_open(file, &options, &plain, &err), err);
        CHECK_OK(likelihood_start(&scorer, instance, test_arena(), &err), err);
        CHECK_OK(likelihood_score(&scorer, forks, FORKS, &err), err);
        for (size_t i = 0; i < (size_t)FORKS * BRANCHES; i++) {
            const Branch *branch = &forks[i / BRANCHES].branches[i % BRANCHES];
            double expected = plain_logprob(plain, branch->tokens, forks[i / BRANCHES].prompt);
            double got = ldexp((double)branch->logprob, -LIKELIHOOD_BITS);
            CHECK_MSG(fabs(got - expected) < 1e-7, "%s, %zu: %f for %f", *name, i, got, expected);
        }
        instance_close(instance);
        instance_close(plain);
        gguf_close(file);
    }
}

TEST(likelihood_runs_a_prompt_once)
{
    InstanceOptions options = { .threads = 1, .context = CONTEXT, .sequences = 4 };
    Gguf *file = generated_open(generated_model("llama"));
    Instance *instance;
    Likelihood scorer;
    Fork forks[FORKS];
    Error err;
    make_forks(forks);
    CHECK_OK(instance_open(file, &options, &instance, &err), err);
    CHECK_OK(likelihood_start(&scorer, instance, test_arena(), &err), err);
    CHECK_OK(likelihood_score(&scorer, forks, 1, &err), err);
    size_t prompt = forks[0].prompt, needed = prompt;
    for (size_t b = 0; b < BRANCHES; b++)
        needed += forks[0].branches[b].tokens.count - prompt - 1;
    CHECK_EQ(scorer.rows_run, needed);
    instance_close(instance);
    gguf_close(file);
}
