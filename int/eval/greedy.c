#include "int/eval/greedy.h"

#include "rt/json_put.h"
#include "rt/platform.h"

#define REDRAW_NS (200 * NS_PER_MS)

Request greedy_request(size_t token_cap)
{
    Request request = request_defaults();
    request.sampling.temperature = 0;
    request.max_tokens = (int64_t)token_cap;
    request.digest = true;
    return request;
}

static JobEvent watch(Runner *runner, Job *job, Progress *bar)
{
    JobEvent event = { .kind = EVENT_TEXT };
    for (size_t done; bar->enabled && !job_poll(job, &event); event_wait(&runner->woken, REDRAW_NS))
        if (job_progress(job, &done))
            progress_update(bar, done, job_prompt(job).count);
    progress_clear(bar);
    return event.kind == EVENT_TEXT ? runner_finish(runner, job) : event;
}

bool greedy_finish(Runner *runner, Job *job, Progress bar, Arena *mem, Str *reply, Summary *summary,
                   Error *err)
{
    JobEvent last = watch(runner, job, &bar);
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
