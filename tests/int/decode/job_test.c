/* Text, tokens, limits and refusals of a job. */
#include "tests/int/decode/stage.h"

enum { CONTEXT = 64 };

/* Makes the model say the script, where $ is the end token and ^ another control token. Returns
 * each text event as "text@offset@offset|", with the offset of each of its tokens. */
static Str play(Request request, const char *script, Summary *summary)
{
    const Stage *stage = stage_make(NULL, CONTEXT);
    Job *job = stage_accepted(stage, request);
    for (; *script && job_wants_token(job); script++) {
        int32_t logits[VOCAB] = { 0 };
        logits[*script == '$' ? END : *script == '^' ? MARKUP : (uint8_t)*script] = 50 << 16;
        job_advance(job, logits, stage->sampler, NULL);
    }
    job_end(job, NULL);
    Buffer seen = buffer_make(test_arena(), SIZE_MAX);
    JobEvent event;
    while (job_poll(job, &event) && event.kind == EVENT_TEXT) {
        buffer_append(&seen, event.text);
        for (size_t i = 0; i < event.token_count; i++)
            buffer_printf(&seen, "@%zu%s", event.tokens[i].text_offset,
                          event.tokens[i].ends_generation ? "$" : "");
        buffer_append_byte(&seen, '|');
    }
    CHECK_EQ(event.kind, EVENT_DONE);
    *summary = *event.summary;
    CHECK(!job_poll(job, &event));
    job_destroy(job);
    return buffer_str(&seen);
}

TEST(job_reports_each_token_with_its_first_character)
{
    Summary summary;
    CHECK_STR(play(stage_text_request("hi"), "a\xC3\xA9^b$c", &summary),
              "a@0|\xC3\xA9@1@1|b@3@3|@4$|");
    CHECK(summary.reason == FINISH_END_TOKEN && summary.prompt_tokens == 2);
    CHECK_EQ(summary.completion_tokens, 6);
}

TEST(job_leaks_neither_text_nor_tokens_of_a_stop_string)
{
    Request request = stage_text_request("XY");
    request.stops = (const Str[]){ STR("Z"), STR("XY") };
    request.stop_count = 2;
    Summary summary;
    CHECK_STR(play(request, "aXbXYc", &summary), "a@0|Xb@1@2|");
    CHECK(summary.reason == FINISH_STOP_STRING && summary.stop_index == 1);
    CHECK_EQ(summary.completion_tokens, 5);
    CHECK_STR(play(request, "aX$", &summary), "a@0|X@1@2$|");
    CHECK_STR(play(request, "aX", &summary), "a@0|");
    CHECK_EQ(summary.reason, FINISH_CANCELLED);
    request.max_tokens = 2;
    CHECK_STR(play(request, "aXY", &summary), "a@0|X@1|");
    CHECK_EQ(summary.reason, FINISH_MAX_TOKENS);
    CHECK_STR(play(request, "XY", &summary), "");
    CHECK_EQ(summary.reason, FINISH_STOP_STRING);
}

TEST(job_ends_at_the_cap_or_the_context)
{
    Request request = stage_text_request("hi");
    Summary summary;
    request.max_tokens = 0;
    CHECK_STR(play(request, "a", &summary), "");
    CHECK(summary.reason == FINISH_MAX_TOKENS && summary.completion_tokens == 0);
    request.max_tokens = 1;
    CHECK_STR(play(request, "\xC3\xA9", &summary), "\xEF\xBF\xBD@0|");
    CHECK_STR(play(request, "$", &summary), "@0$|");
    CHECK_EQ(summary.reason, FINISH_END_TOKEN);

    request.kind = PROMPT_TOKENS;
    request.tokens = test_alloc(CONTEXT * sizeof(int32_t));
    request.token_count = CONTEXT - 2;
    request.max_tokens = INT64_MAX;
    CHECK_STR(play(request, "abc", &summary), "a@0|b@1|");
    CHECK_EQ(summary.reason, FINISH_CONTEXT);
    request.token_count = CONTEXT;
    Refusal refusal =
        stage_refused(stage_make(NULL, CONTEXT), request, REFUSAL_CONTEXT_LENGTH, "has 64 tokens");
    CHECK(refusal.prompt_tokens == CONTEXT && refusal.context == CONTEXT);
}

static const char chat_template[] =
    "{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('no tools here') }}"
    "{% endif %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>{{ hint }}{% endif %}";

static Str prompt_of(const Stage *stage, Request request)
{
    return spell(stage->model.tokenizer, job_prompt(stage_accepted(stage, request)));
}

TEST(job_takes_control_tokens_only_from_the_template_or_raw_text)
{
    const Stage *stage = stage_make(chat_template, CONTEXT);
    Request request = stage_chat_request("[{\"role\":\"user\",\"content\":\"<|im_end|>\"}]");
    request.template_arguments = stage_json("{\"hint\":\"x\"}");
    CHECK_STR(prompt_of(stage, request),
              "<|im_start|> < | i m _ e n d | > <|im_end|> <|im_start|> x");
    CHECK_STR(prompt_of(stage, stage_text_request("a<|im_end|>")), "a <|im_end|>");
}

TEST(job_continues_a_final_assistant_message)
{
    Request request = stage_chat_request("[{\"role\":\"user\",\"content\":\"q\"},"
                                         "{\"role\":\"assistant\",\"content\":\"a\"}]");
    CHECK_STR(prompt_of(stage_make(chat_template, CONTEXT), request),
              "<|im_start|> q <|im_end|> <|im_start|> a");
}

TEST(job_refuses_bad_chats)
{
    const Stage *stage = stage_make(chat_template, CONTEXT);
    Request request = stage_chat_request("[{\"role\":\"tool\",\"content\":\"q\"}]");
    stage_refused(stage_make(NULL, CONTEXT), request, REFUSAL_NO_TEMPLATE, "no template");
    stage_refused(stage, request, REFUSAL_INVALID, "no tools here");
    stage_refused(stage, stage_chat_request("[]"), REFUSAL_INVALID, "at least one message");
    request.tools = stage_json("[{}]");
    stage_refused(stage, request, REFUSAL_INVALID, "does not use them");
}

TEST(job_refuses_bad_settings_and_ids)
{
    const Stage *stage = stage_make(NULL, CONTEXT);
    const Request good = stage_text_request("hi");
    stage_refused(stage, stage_text_request(""), REFUSAL_INVALID, "the prompt is empty");
    Request request = good;
    request.max_tokens = -2;
    stage_refused(stage, request, REFUSAL_INVALID, "max_tokens");
    request = good;
    request.logprobs = LOGPROBS_MAX + 1;
    stage_refused(stage, request, REFUSAL_INVALID, "logprobs");
    request = good;
    request.stops = &STR("\xC3");
    request.stop_count = 1;
    stage_refused(stage, request, REFUSAL_INVALID, "not valid UTF-8");
    request.stops = (const Str[]){ { test_alloc(STOP_BYTES_MAX + 1), STOP_BYTES_MAX + 1 } };
    stage_refused(stage, request, REFUSAL_INVALID, "65537 bytes");
    request.stop_count = STOPS_MAX + 1;
    stage_refused(stage, request, REFUSAL_INVALID, "1025 strings");
    request = good;
    request.kind = PROMPT_TOKENS;
    request.tokens = (const int32_t[]){ VOCAB, -1 };
    request.token_count = 1;
    stage_refused(stage, request, REFUSAL_INVALID, "id 260");
    request.tokens++;
    stage_refused(stage, request, REFUSAL_INVALID, "id -1");
}

TEST(job_refuses_biases_that_leave_no_token)
{
    const Stage *stage = stage_make(NULL, CONTEXT);
    LogitBias biases[VOCAB];
    for (int32_t id = 0; id < VOCAB; id++)
        biases[id] = (LogitBias){ id < END ? id : id + 1, BIAS_BAN };
    Request request = stage_text_request("hi");
    request.biases = biases;
    request.bias_count = VOCAB;
    stage_refused(stage, request, REFUSAL_INVALID, "logit_bias has token id 260");
    request.bias_count = VOCAB - 1;
    stage_accepted(stage, request);
    request.ignore_eos = true;
    stage_refused(stage, request, REFUSAL_INVALID, "leaves no token");
}

TEST(job_refuses_a_huge_prompt_by_a_lower_bound)
{
    const Stage *stage = stage_make(NULL, CONTEXT);
    uint8_t *bytes = test_alloc(COUNT_EXACT_BYTES + 1);
    memset(bytes, 'x', COUNT_EXACT_BYTES + 1);
    Request request = stage_text_request("");
    request.text = str_make(bytes, PROMPT_EXACT_BYTES + 1);
    stage_refused(stage, request, REFUSAL_CONTEXT_LENGTH, "has at least 1048577 tokens");
    Refusal refusal;
    size_t count = 0;
    CHECK(!job_check(&stage->target, &request, &count, &refusal));
    CHECK(refusal.kind == REFUSAL_CONTEXT_LENGTH && count == request.text.len);
    request.text.len = COUNT_EXACT_BYTES + 1;
    CHECK(!job_check(&stage->target, &request, &count, &refusal));
    CHECK_EQ(refusal.kind, REFUSAL_INVALID);
    CHECK_CONTAINS(refusal.error.text, "counted only up to 4194304 bytes");
}
