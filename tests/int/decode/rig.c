#include "tests/int/decode/rig.h"

#include "gguf/generated.h"
#include "rt/str.h"
#include "tests/harness.h"

void rig_open_model(const char *architecture, InstanceOptions options, TextModel *model)
{
    Error err;
    Buffer bytes = buffer_make(test_arena(), SIZE_MAX);
    *model = (TextModel){ 0 };
    CHECK_OK(generated_write(generated_model(architecture), NULL, &bytes, &err), err);
    CHECK_OK(gguf_open_memory(buffer_str(&bytes), &model->file, &err), err);
    CHECK_OK(instance_open(model->file, &options, &model->instance, &err), err);
    CHECK_OK(tokenizer_load(model->file, STR(""), test_arena(), &model->tokenizer, &err), err);
}

void rig_close_model(TextModel *model)
{
    instance_close(model->instance);
    gguf_close(model->file);
}

Request rig_request(size_t length, size_t shared, size_t variant)
{
    int32_t *ids = test_alloc(length * sizeof *ids);
    for (size_t i = 0; i < length; i++)
        ids[i] = (int32_t)(10 + i * 37 % 200 + (i < shared ? 0 : variant));
    Request request = request_defaults();
    request.kind = PROMPT_TOKENS;
    request.tokens = ids;
    request.token_count = length;
    request.sampling.temperature = 3 * SETTING_ONE;
    request.sampling.repeat_penalty = 2 * SETTING_ONE;
    request.max_tokens = ANSWER_TOKENS;
    request.ignore_eos = request.digest = true;
    request.logprobs = 2;
    return request;
}

Outcome outcome_start(void)
{
    return (Outcome){ .transcript = buffer_make(test_arena(), SIZE_MAX), .ending = EVENT_TEXT };
}

static void transcribe(Outcome *outcome, const OutputToken *token)
{
    buffer_printf(&outcome->transcript, " %d %lld %lld", token->score.id,
                  (long long)token->score.logprob, (long long)token->top[1].logprob);
}

bool outcome_poll(Outcome *outcome, Job *job)
{
    for (JobEvent event; job_poll(job, &event); outcome->ending = event.kind) {
        buffer_printf(&outcome->transcript, "|%.*s", STR_ARG(event.text));
        for (size_t i = 0; i < event.token_count; i++) {
            outcome->tokens[outcome->token_count++] = event.tokens[i].score.id;
            transcribe(outcome, &event.tokens[i]);
        }
        if (!event.summary)
            continue;
        outcome->summary = *event.summary;
        const OutputToken *scores = job_prompt_scores(job);
        bool scored = scores && event.summary->reason != FINISH_CANCELLED;
        for (size_t i = 1; scored && i < job_prompt(job).count; i++)
            transcribe(outcome, &scores[i]);
    }
    return outcome->ending != EVENT_TEXT;
}

bool outcome_equal(const Outcome *a, const Outcome *b)
{
    return str_equal(buffer_str(&a->transcript), buffer_str(&b->transcript)) &&
           !memcmp(a->summary.digest, b->summary.digest, SHA256_BYTES);
}
