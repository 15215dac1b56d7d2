#include "tests/int/decode/stage.h"

Stage *stage_make(const char *chat_template, size_t context)
{
    Toy *toy = toy_bpe("gpt-2");
    CHECK_EQ(toy_token(toy, "<|im_end|>", CONTROL), END);
    CHECK_EQ(toy_token(toy, "<|im_start|>", CONTROL), MARKUP);
    CHECK_EQ(toy_token(toy, "<tool_call>", CONTROL), CALL_OPEN);
    CHECK_EQ(toy_token(toy, "</tool_call>", CONTROL), CALL_CLOSE);
    toy_set_bool(toy, KEY("add_bos_token"), false);
    Stage *stage = test_alloc(sizeof *stage);
    stage->model = (TextModel){ .tokenizer = toy_load(toy), .chat_problem = { "no template" } };
    Error err;
    if (chat_template)
        CHECK_OK(chat_template_compile(str_from_c(chat_template), test_arena(), &stage->model.chat,
                                       &err),
                 err);
    CHECK_OK(target_init_sized(&stage->target, &stage->model, VOCAB, context, test_arena(), &err),
             err);
    stage->sampler = sampler_create(stage->target.roles, VOCAB, test_arena());
    return stage;
}

Request stage_text_request(const char *text)
{
    Request request = request_defaults();
    request.kind = PROMPT_TEXT;
    request.text = str_from_c(text);
    return request;
}

const Json *stage_json(const char *text)
{
    Json *json = test_alloc(sizeof *json);
    Error err;
    CHECK_OK(json_parse(str_from_c(text), test_arena(), json, &err), err);
    return json;
}

Request stage_chat_request(const char *messages)
{
    Request request = request_defaults();
    request.messages = stage_json(messages);
    return request;
}

Job *stage_accepted(const Stage *stage, Request request)
{
    Refusal refusal;
    Job *job = NULL;
    CHECK_OK(job_create(&stage->target, &request, 1, &job, &refusal), refusal.error);
    CHECK_OK(job, refusal.error);
    return job;
}

Refusal stage_refused(const Stage *stage, Request request, RefusalKind kind, const char *part)
{
    Refusal refusal;
    Job *job;
    CHECK(!job_create(&stage->target, &request, 1, &job, &refusal));
    CHECK_EQ(refusal.kind, kind);
    CHECK_CONTAINS(refusal.error.text, part);
    return refusal;
}
