#include "int/decode/job.h"

#include "int/audit/digest.h"
#include "rt/str.h"

enum { JOB_BLOCKS = 6 }; /* that allocate() and job_create take from the arena */

static size_t top_count(int64_t logprobs)
{
    return (size_t)MAX(logprobs, 0);
}

static size_t job_size(const Target *target, const Request *request, size_t prompt, size_t limit)
{
    size_t per_token = sizeof(int32_t) + sizeof(OutputToken) + sizeof(EventMark) +
                       top_count(request->logprobs) * sizeof(TokenScore);
    return sizeof(Job) + request->bias_count * sizeof(LogitBias) + prompt * sizeof(int32_t) +
           limit * per_token + 2 * sizeof(EventMark) + (size_t)JOB_BLOCKS * ARENA_BLOCK_OVERHEAD +
           answer_size(limit * target->max_token_bytes, request->stops, request->stop_count);
}

static void allocate(Job *job, const Request *request, Tokens prompt)
{
    Arena *mem = &job->mem;
    LogitBias *biases = ARENA_ARRAY(mem, LogitBias, request->bias_count);
    job->sequence = ARENA_ARRAY(mem, int32_t, prompt.count + job->limit);
    job->outputs = ARENA_ARRAY(mem, OutputToken, job->limit);
    job->top_scores = ARENA_ARRAY(mem, TokenScore, job->limit * top_count(job->logprobs));
    job->marks = ARENA_ARRAY(mem, EventMark, job->limit + 2);
    ASSERT(biases && job->sequence && job->outputs && job->top_scores && job->marks);
    ASSERT(answer_init(&job->answer, job->limit * job->target->max_token_bytes, request->stops,
                       request->stop_count, mem));
    copy_bytes(biases, request->biases, request->bias_count * sizeof *biases);
    copy_bytes(job->sequence, prompt.ids, prompt.count * sizeof *prompt.ids);
    job->rules.biases = biases;
}

static Job *job_for_prompt(const Target *target, const Request *request, Tokens prompt,
                           Refusal *refusal)
{
    size_t room = target->context - prompt.count;
    bool capped = request->max_tokens >= 0 && (uint64_t)request->max_tokens <= room;
    size_t limit = capped ? (size_t)request->max_tokens : room;
    Arena mem;
    if (!arena_create(&mem, job_size(target, request, prompt.count, limit), &refusal->error)) {
        refusal->kind = REFUSAL_BUSY;
        return NULL;
    }
    Job *job = ARENA_NEW(&mem, Job);
    ASSERT(job);
    job->mem = mem;
    job->target = target;
    job->rules = (SamplerRules){ .sampling = request->sampling,
                                 .bias_count = request->bias_count,
                                 .choice = request->choice,
                                 .ignore_eos = request->ignore_eos };
    sampling_fix_seed(&job->rules.sampling);
    job->logprobs = request->logprobs;
    job->wants_digest = request->digest;
    job->limit = limit;
    job->summary = (Summary){ .reason = capped ? FINISH_MAX_TOKENS : FINISH_CONTEXT,
                              .prompt_tokens = prompt.count,
                              .seed = job->rules.sampling.seed };
    allocate(job, request, prompt);
    return job;
}

Job *job_create(const Target *target, const Request *request, Refusal *refusal)
{
    *refusal = (Refusal){ 0 };
    Arena scratch = { 0 };
    Tokens prompt;
    Job *job = NULL;
    if (prepare_request(target, request, &scratch, &prompt, refusal))
        job = job_for_prompt(target, request, prompt, refusal);
    arena_destroy(&scratch);
    return job;
}

void job_destroy(Job *job)
{
    Arena mem = job->mem;
    arena_destroy(&mem);
}

/* ---- The generating side ---- */

size_t job_length(const Job *job)
{
    return job->summary.prompt_tokens + job->summary.completion_tokens;
}

bool job_wants_token(const Job *job)
{
    return job->summary.completion_tokens < job->limit && !job->answer.stopped &&
           job->summary.reason != FINISH_END_TOKEN;
}

/* Makes an event of the newly released text and the tokens that start in it; with all_tokens, of
 * the tokens that have no text to wait for as well. */
static void publish(Job *job, bool all_tokens)
{
    size_t count = atomic_load(&job->published);
    EventMark last = job->marks[count];
    EventMark mark = { job->answer.released, last.token_end };
    while (mark.token_end < job->summary.completion_tokens &&
           (all_tokens || job->outputs[mark.token_end].text_offset < mark.text_end))
        mark.token_end++;
    if (mark.text_end == last.text_end && mark.token_end == last.token_end)
        return;
    job->marks[count + 1] = mark;
    atomic_store(&job->published, count + 1);
}

void job_advance(Job *job, const int32_t *logits, Sampler *sampler, Pool *pool)
{
    ASSERT(job_wants_token(job));
    const Target *target = job->target;
    if (job->wants_digest)
        digest_step(job->summary.digest, logits, target->vocab, pool);
    size_t position = job_length(job);
    int32_t token = sampler_choose(sampler, &job->rules, logits, job->sequence, position);
    job->sequence[position] = token;

    size_t index = job->summary.completion_tokens++;
    OutputToken *output = &job->outputs[index];
    output->score.id = token;
    if (job->logprobs != LOGPROBS_OFF) {
        size_t wanted = top_count(job->logprobs);
        TokenScore *top = job->top_scores + index * wanted;
        output->top = top;
        output->top_count = sampler_score(sampler, logits, &output->score, top, wanted);
    }
    output->ends_generation = target->roles[token] == ROLE_END;
    if (output->ends_generation) {
        job->summary.reason = FINISH_END_TOKEN;
        answer_finish(&job->answer);
        output->text_offset = job->answer.released;
    } else {
        Str bytes = tokenizer_bytes(target->model->tokenizer, token);
        output->text_offset = answer_append(&job->answer, bytes);
    }
    if (job_wants_token(job))
        publish(job, false);
}

void job_end(Job *job, const Error *error)
{
    if (error) {
        job->failed = true;
        job->error = *error;
    } else if (job_wants_token(job)) {
        /* What is held back may be the start of a stop string, so it stays unseen. */
        job->summary.reason = FINISH_CANCELLED;
    } else {
        answer_finish(&job->answer);
        if (job->answer.stopped) {
            job->summary.reason = FINISH_STOP_STRING;
            job->summary.stop_index = job->answer.stop_index;
        }
        publish(job, !job->answer.stopped);
    }
    atomic_store(&job->ended, true);
}

/* ---- The reading side ---- */

Tokens job_prompt(const Job *job)
{
    return (Tokens){ job->sequence, job->summary.prompt_tokens };
}

bool job_poll(Job *job, JobEvent *event)
{
    bool ended = atomic_load(&job->ended); /* first: once it is set, `published` is final */
    size_t published = atomic_load(&job->published);
    if (job->taken < published) {
        EventMark from = job->marks[job->taken];
        EventMark to = job->marks[job->taken + 1];
        *event = (JobEvent){
            .kind = EVENT_TEXT,
            .text = str_make(job->answer.text + from.text_end, to.text_end - from.text_end),
            .tokens = job->outputs + from.token_end,
            .token_count = to.token_end - from.token_end,
        };
    } else if (ended && job->taken == published) {
        *event = job->failed ? (JobEvent){ .kind = EVENT_ERROR, .error = &job->error }
                             : (JobEvent){ .kind = EVENT_DONE, .summary = &job->summary };
    } else {
        return false;
    }
    job->taken++;
    return true;
}
