/* Picks the choice that the model finds likeliest, as lm-evaluation-harness does. */
#include "int/eval/exam.h"
#include "int/eval/likelihood.h"
#include "int/eval/plain_tokens.h"
#include "rt/json_put.h"
#include "rt/str.h"
#include "rt/utf8.h"

enum { SCORE_DECIMALS = 6 };

/* The choice's tokens are those of the whole text past the prompt's count. */
static bool make_branch(const Exam *exam, Str whole, Tokens prompt, Arena *mem, Branch *out,
                        Error *err)
{
    if (!plain_tokens(exam->model->tokenizer, whole, mem, &out->tokens, err))
        return false;
    if (!prompt.count || out->tokens.count <= prompt.count)
        return fail(err, "a choice has no tokens of its own in this vocabulary");
    memcpy(out->tokens.ids, prompt.ids, prompt.count * sizeof *prompt.ids);
    return true;
}

/* An item that is allowed to be too long gets no branches. */
static bool make_fork(const Exam *exam, const Item *item, Arena *mem, Fork *out, Error *err)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    Tokens prompt;
    exam_write_text(exam, item, &text);
    *out = (Fork){ .branches = ARENA_ARRAY(mem, Branch, item->choice_count) };
    if (!out->branches)
        return fail(err, "no room for the prompt");
    if (!plain_tokens(exam->model->tokenizer, buffer_str(&text), mem, &prompt, err))
        return false;
    size_t asked = text.len, longest = 0;
    for (size_t i = 0; i < item->choice_count; i++, text.len = asked) {
        exam_write_choice(exam, item, i, &text);
        if (text.overflow)
            return fail(err, "no room for the prompt");
        if (!make_branch(exam, buffer_str(&text), prompt, mem, &out->branches[i], err))
            return false;
        longest = MAX(longest, out->branches[i].tokens.count);
    }
    bool too_long;
    if (!exam_check_room(exam, longest, &too_long, err))
        return false;
    out->prompt = prompt.count;
    out->count = too_long ? 0 : item->choice_count;
    return true;
}

/* The first among equals. Normalized, each score is divided by its choice's characters. */
static size_t best_choice(const Item *item, const Fork *fork, bool normalized)
{
    size_t best = 0;
    for (size_t i = 1; i < fork->count; i++) {
        size_t length = normalized ? utf8_count(item->choices[i]) : 1;
        size_t best_length = normalized ? utf8_count(item->choices[best]) : 1;
        if ((Int128)fork->branches[i].logprob * (int64_t)best_length >
            (Int128)fork->branches[best].logprob * (int64_t)length)
            best = i;
    }
    return best;
}

static void write_outcome(const Exam *exam, const Item *item, const Fork *fork, JsonWriter *w)
{
    if (!fork->count) {
        put_bool(w, "too_long", true);
        return;
    }
    size_t pick = best_choice(item, fork, false);
    put_count(w, "pick", pick);
    put_bool(w, "correct", pick == item->right);
    if (exam->method == METHOD_LIKELIHOOD)
        put_bool(w, "correct_normalized", best_choice(item, fork, true) == item->right);
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, fork->digest, SHA256_BYTES);
    open_array(w, "scores");
    for (size_t i = 0; i < fork->count; i++) {
        json_write_fixed(w, fork->branches[i].logprob, LIKELIHOOD_BITS, SCORE_DECIMALS);
        sha256_update(&hash, fork->branches[i].digest, SHA256_BYTES);
    }
    json_end_array(w);
    uint8_t digest[SHA256_BYTES];
    sha256_final(&hash, digest);
    put_count(w, "prompt_tokens", fork->prompt);
    put_sha256(w, "logits", digest);
}

static bool run_group(const Exam *exam, Likelihood *scorer, size_t count, Ledger *ledger,
                      Arena *scratch, Error *err)
{
    const Item *items = exam->items + ledger->count;
    Fork *forks = ARENA_ARRAY(scratch, Fork, count);
    if (!forks)
        return fail(err, "no room for %zu prompts", count);
    for (size_t i = 0; i < count; i++)
        if (!make_fork(exam, &items[i], scratch, &forks[i], err))
            return item_blame(&items[i], err);
    if (!likelihood_score(scorer, forks, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        write_outcome(exam, &items[i], &forks[i], ledger_begin_record(ledger));
        if (!exam_end_record(exam, ledger, err))
            return false;
    }
    return true;
}

bool exam_by_likelihood(const Exam *exam, Ledger *ledger, Arena *scratch, Error *err)
{
    Likelihood scorer;
    if (!likelihood_start(&scorer, exam->model->instance, scratch, err))
        return false;
    size_t mark = arena_mark(scratch);
    for (size_t i = 0; i < ledger->total; i++, arena_rewind(scratch, mark))
        if (!make_fork(exam, &exam->items[i], scratch, &(Fork){ 0 }, err))
            return item_blame(&exam->items[i], err);
    if (!ledger_open(ledger, err))
        return false;
    /* The first item goes alone, so that the others find the worked examples in the cache. */
    for (size_t most = 1; ledger->count < ledger->total; arena_rewind(scratch, mark)) {
        if (!run_group(exam, &scorer, MIN(most, ledger->total - ledger->count), ledger, scratch,
                       err))
            return false;
        most = instance_info(exam->model->instance)->sequences;
    }
    return true;
}
