#include "int/eval/control.h"

#include "rt/fixed/ieee.h"

/* Bound: the vectors have length one, so the sum is within 2^61. */
static int64_t cosine_q60(const uint32_t *a, const uint32_t *b, size_t count)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += ieee_to_fixed(IEEE_F32, a[i], 30, INT32_MAX) *
               ieee_to_fixed(IEEE_F32, b[i], 30, INT32_MAX);
    return sum;
}

/* Of embeddings, the question's is the last. */
static int64_t likeness(const Encoded *encoded, size_t index, bool ranked)
{
    if (ranked)
        return ieee_to_fixed(IEEE_F32, *encoded_at(encoded, index), 40, INT64_MAX);
    return cosine_q60(encoded_at(encoded, index), encoded_at(encoded, encoded->count - 1),
                      encoded->per_input);
}

bool control_pick(Control *control, const Item *item, size_t *pick, bool *cut, Error *err)
{
    bool ranked = instance_info(control->model->instance)->pooling == POOLING_RANK;
    EncoderInput inputs[MAX_CHOICES + 1] = { 0 };
    for (size_t i = 0; i < item->choice_count; i++)
        inputs[i].text = item->choices[i];
    inputs[item->choice_count].text = item->question;
    Request request = request_defaults();
    request.kind = ranked ? PROMPT_RERANK : PROMPT_EMBEDDING;
    request.encoder = (EncoderRequest){ .inputs = inputs,
                                        .count = item->choice_count + !ranked,
                                        .query = ranked ? item->question : (Str){ 0 },
                                        .truncate = true };
    Refusal refusal;
    Job *job = service_submit(control->runner.service, &request, &refusal);
    if (!job)
        return fail(err, "the control: %s", refusal.error.text);
    JobEvent last = runner_finish(&control->runner, job);
    bool ok = last.kind == EVENT_DONE || fail(err, "the control: %s", last.error->text);
    const Encoded *encoded = job_encoded(job);
    *pick = 0;
    *cut = encoded->cut_tokens > 0;
    for (size_t i = 1; ok && i < item->choice_count; i++)
        if (likeness(encoded, i, ranked) > likeness(encoded, *pick, ranked))
            *pick = i;
    job_release(job);
    return ok;
}
