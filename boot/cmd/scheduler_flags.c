#include "boot/cmd/scheduler_flags.h"

const Flag flag_parallel = {
    .names = "-np, --parallel",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = 256,
    .fallback = "16",
    .help = "answers generated at once; each has the whole context",
};

const Flag flag_cache_size = {
    .names = "--cache-size",
    .kind = FLAG_INTEGER,
    .value_name = "TOKENS",
    .min = 2,
    .max = 1 << 28,
    .help = "KV cache for all answers and kept prompts (default: 1 to 4 contexts, by memory)",
};

const Flag flag_poison = {
    .names = "--poison-freed-pages",
    .kind = FLAG_SWITCH,
    .help = "overwrite each cache page when it is freed, to test that none is read again",
};

const Flag flag_draft = {
    .names = "-md, --draft, --model-draft",
    .value_name = "FILE",
    .help = "a small model with the same vocabulary, to guess tokens ahead",
};

const Flag flag_draft_max = {
    .names = "--draft-max",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = MAX_GUESSES,
    .fallback = "31",
    .help = "the most tokens to guess ahead; 0 turns speculation off",
};

const Flag flag_draft_min = {
    .names = "--draft-min",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = MAX_GUESSES,
    .fallback = "0",
    .help = "guess this many tokens ahead even where that seems not to pay",
};

bool scheduler_flags_read(const Args *args, ModelFlags *flags, Error *err)
{
    flags->sequences = (size_t)args_integer(args, &flag_parallel);
    flags->cache_tokens = CACHE_BY_MEMORY;
    if (args_given(args, &flag_cache_size))
        flags->cache_tokens = (size_t)args_integer(args, &flag_cache_size);
    if (flags->context > flags->cache_tokens)
        return fail(err, "--cache-size %zu cannot hold one context of %zu tokens",
                    flags->cache_tokens, flags->context);
    return true;
}

bool speculation_flags_read(const Args *args, TextModel *model, Error *err)
{
    model->max_guesses = (size_t)args_integer(args, &flag_draft_max);
    model->min_guesses = (size_t)args_integer(args, &flag_draft_min);
    if (model->min_guesses > model->max_guesses)
        return fail(err, "--draft-min %zu is above --draft-max %zu", model->min_guesses,
                    model->max_guesses);
    if (!model->max_guesses && args_given(args, &flag_draft))
        return fail(err, "--draft-max 0 turns speculation off, so it cannot honour --draft");
    return true;
}
