#include "int/eval/greedy.h"

#include "rt/json_put.h"

Request greedy_request(size_t token_cap)
{
    Request request = request_defaults();
    request.sampling.temperature = 0;
    request.max_tokens = (int64_t)token_cap;
    request.digest = true;
    return request;
}

bool greedy_finish(Runner *runner, Job *job, Arena *mem, Str *reply, Summary *summary, Error *err)
{
    JobEvent last = runner_finish(runner, job);
    if (last.kind != EVENT_DONE)
        return fail(err, "%s", last.error->text);
    *summary = *last.summary;
    Buffer text = buffer_make(mem, SIZE_MAX);
    Parts parts = job_parts(job);
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i].kind == PART_TEXT)
            buffer_append(&text, parts.items[i].text);
    *reply = buffer_str(&text);
    return !text.overflow || fail(err, "no room for a reply");
}

void greedy_put_reply(JsonWriter *w, Str reply, const Summary *summary)
{
    put_str(w, "reply", reply);
    put_count(w, "prompt_tokens", summary->prompt_tokens);
    put_count(w, "output_tokens", summary->completion_tokens);
    put_bool(w, "capped", summary->reason == FINISH_MAX_TOKENS);
    put_sha256(w, "logits", summary->digest);
}
