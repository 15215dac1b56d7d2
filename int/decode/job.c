#include "int/decode/job.h"

#include "int/audit/digest.h"
#include "int/audit/record.h"
#include "rt/str.h"

enum { JOB_BLOCKS = 10 }; /* that this file takes from the job's arena */

static size_t top_count(int64_t logprobs)
{
    return (size_t)MAX(logprobs, 0);
}

static size_t scored_count(const Request *request, size_t prompt)
{
    return request->score_prompt && request->logprobs != LOGPROBS_OFF ? prompt : 0;
}

static size_t reply_capacity(const Target *target, size_t limit)
{
    return answer_capacity(limit * target->max_token_bytes);
}

static size_t job_size(const Target *target, const Request *request, const Prepared *prepared,
                       size_t limit)
{
    size_t prompt = prepared->prompt.count, capacity = reply_capacity(target, limit);
    const ReplyPlan *plan = &prepared->reply;
    size_t per_token = 2 * sizeof(int32_t) + sizeof(OutputToken) + sizeof(EventMark) +
                       top_count(request->logprobs) * sizeof(TokenScore);
    return sizeof(Job) + request->bias_count * sizeof(LogitBias) + prompt * sizeof(int32_t) +
           (limit + scored_count(request, prompt)) * per_token + 2 * sizeof(EventMark) +
           (size_t)JOB_BLOCKS * ARENA_BLOCK_OVERHEAD +
           answer_size(limit * target->max_token_bytes, request->stops, request->stop_count) +
           tools_size(plan->split.tools) + splitter_size(&plan->split, capacity) +
           constraint_size(target, plan, capacity) + reasoning_limit_size(target, plan, capacity) +
           passages_size(&prepared->passages);
}

static void allocate(Job *job, const Request *request, Tokens prompt)
{
    Arena *mem = &job->mem;
    LogitBias *biases = ARENA_ARRAY(mem, LogitBias, request->bias_count);
    job->sequence = ARENA_ARRAY(mem, int32_t, prompt.count + job->limit);
    job->outputs = ARENA_ARRAY(mem, OutputToken, job->limit);
    size_t scored = scored_count(request, prompt.count);
    job->top_scores =
        ARENA_ARRAY(mem, TokenScore, (job->limit + scored) * top_count(job->logprobs));
    job->prompt_scored = scored ? 1 : prompt.count;
    if (scored) {
        job->prompt_scores = ARENA_ARRAY(mem, OutputToken, scored);
        ASSERT(job->prompt_scores);
        job->prompt_scores[0].score.id = prompt.ids[0];
    }
    job->marks = ARENA_ARRAY(mem, EventMark, job->limit + 2);
    ASSERT(biases && job->sequence && job->outputs && job->top_scores && job->marks);
    ASSERT(answer_init(&job->answer, job->limit * job->target->max_token_bytes, request->stops,
                       request->stop_count, mem));
    copy_bytes(biases, request->biases, request->bias_count * sizeof *biases);
    copy_bytes(job->sequence, prompt.ids, prompt.count * sizeof *prompt.ids);
    job->rules.biases = biases;
}

/* Each turn of a conversation has another prompt, and so other ids for its calls. */
static void seed_call_ids(Tokens prompt, uint32_t choice, uint8_t seed[SHA256_BYTES])
{
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, prompt.ids, prompt.count * sizeof *prompt.ids);
    sha256_update(&hash, &choice, sizeof choice);
    sha256_final(&hash, seed);
}

static void follow_plan(Job *job, const Request *request, const Prepared *prepared)
{
    const Target *target = job->target;
    const ReplyPlan *plan = &prepared->reply;
    bool has_markup = request->kind == PROMPT_CHAT || plan->whole;
    job->tokenizer = has_markup ? target->with_tags : target->model->tokenizer;
    SplitRules *split = &job->split;
    *split = plan->split;
    if (split->calls)
        seed_call_ids(prepared->prompt, request->choice, split->id_seed);
    size_t capacity = reply_capacity(target, job->limit);
    ASSERT(tools_copy(&split->tools, &job->mem));
    job->splitter = splitter_create(split, capacity, &job->mem);
    ASSERT(job->splitter);
    constraint_init(&job->constraint, target, plan, split, capacity, &job->mem);
    reasoning_limit_init(&job->reasoning, target, plan, split, capacity, &job->mem);
}

/* An id outside the vocabulary cannot be run, nor sampled, so the job will halt there. */
static void follow_claim(Job *job, const Replay *replay)
{
    Claimed *claimed = &job->claimed;
    Tokens prompt = job_prompt(job);
    *claimed =
        (Claimed){ .count = MIN(replay->output.count, job->limit), .cut_off = replay->cut_off };
    claimed->ids = ARENA_ARRAY(&job->mem, int32_t, claimed->count);
    ASSERT(claimed->ids);
    copy_bytes(claimed->ids, replay->output.ids, claimed->count * sizeof *claimed->ids);
    while (claimed->rows + claimed->cut_off < claimed->count && claimed->rows + 1 < job->limit &&
           (uint32_t)claimed->ids[claimed->rows] < job->target->vocab)
        claimed->rows++;
    copy_bytes(job->sequence + prompt.count, claimed->ids, claimed->rows * sizeof *claimed->ids);
    bool same_prompt = replay->prompt.count == prompt.count &&
                       !memcmp(replay->prompt.ids, prompt.ids, prompt.count * sizeof *prompt.ids);
    claimed->halted = (!same_prompt || (claimed->cut_off && !claimed->count)) && job_has_work(job);
}

static Job *make_job(const Target *target, const Request *request, const Prepared *prepared,
                     const JobRecord *record, Refusal *refusal)
{
    Tokens prompt = prepared->prompt;
    size_t room = request_encodes(request) ? 0 : request_context(target, request) - prompt.count;
    bool capped = request->max_tokens >= 0 && (uint64_t)request->max_tokens <= room;
    size_t limit = capped ? (size_t)request->max_tokens : room;
    if (request->replay) /* it halts one token past the claim, and so never reaches this */
        limit = MIN(limit, request->replay->output.count + 2);
    size_t size =
        job_size(target, request, prepared, limit) + record->about.len + record->setup.len;
    Arena mem;
    if (!reserve_or_refuse(&mem, size, refusal))
        return NULL;
    Job *job = ARENA_NEW(&mem, Job);
    ASSERT(job);
    job->mem = mem;
    job->holders = 1;
    job->target = target;
    job->rules = (SamplerRules){ .sampling = request->sampling,
                                 .bias_count = request->bias_count,
                                 .choice = request->choice,
                                 .ignore_eos = request->ignore_eos };
    job->logprobs = request->logprobs;
    job->wants_digest = request->digest || request->receipt;
    job->limit = limit;
    job->summary = (Summary){ .reason = capped ? FINISH_MAX_TOKENS : FINISH_CONTEXT,
                              .prompt_tokens = prompt.count,
                              .seed = job->rules.sampling.seed };
    allocate(job, request, prompt);
    job->passages = passages_place(&prepared->passages, job->sequence, &job->mem);
    follow_plan(job, request, prepared);
    if (request->replay)
        follow_claim(job, request->replay);
    job->record.kept = record->kept;
    ASSERT(str_copy(&job->mem, record->about, &job->record.about) &&
           str_copy(&job->mem, record->setup, &job->record.setup));
    return job;
}

static Job *make_choice(const Target *target, Request request, size_t index,
                        const Prepared *prepared, Refusal *refusal)
{
    request.choice += (uint32_t)index;
    sampling_fix_seed(&request.sampling);
    JobRecord record = { 0 };
    Job *job = !request.receipt || record_write(target, &request, index, &record, refusal)
                   ? make_job(target, &request, prepared, &record, refusal)
                   : NULL;
    arena_destroy(&record.mem);
    return job;
}

bool job_create(const Target *target, const Request *request, size_t count, Job **jobs,
                Refusal *refusal)
{
    Prepared prepared;
    size_t made = 0;
    ASSERT(!request->replay || replay_positions(request->replay) <= target->context);
    bool ok = prepare_request(target, request, false, &prepared, refusal);
    for (; ok && made < count; made += ok) {
        jobs[made] = make_choice(target, *request, made, &prepared, refusal);
        ok = jobs[made] != NULL;
    }
    while (!ok && made)
        job_destroy(jobs[--made]);
    prepared_destroy(&prepared);
    return ok;
}

bool job_check(const Target *target, const Request *request, size_t *prompt_tokens,
               Refusal *refusal)
{
    Prepared prepared;
    bool ok = prepare_request(target, request, prompt_tokens != NULL, &prepared, refusal);
    if (prompt_tokens)
        *prompt_tokens = prepared.prompt.count;
    prepared_destroy(&prepared);
    return ok;
}

void job_destroy(Job *job)
{
    if (atomic_fetch_sub(&job->holders, 1) > 1)
        return;
    arena_destroy(&job->record.mem);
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
           job->summary.reason != FINISH_END_TOKEN && !job->failed && !job->claimed.halted;
}

bool job_wants_score(const Job *job)
{
    return job->prompt_scored < job->summary.prompt_tokens && !job->claimed.halted;
}

size_t job_known_rows(const Job *job)
{
    if (!job_wants_token(job))
        return job_length(job) - 1;
    return MAX(job_length(job), job->summary.prompt_tokens + job->claimed.rows);
}

/* Fills in the scores of output's token, with the slot-th list of the likeliest. */
static void score(Job *job, size_t slot, const int32_t *logits, Sampler *sampler,
                  OutputToken *output)
{
    size_t wanted = top_count(job->logprobs);
    TokenScore *top = job->top_scores + slot * wanted;
    output->top = top;
    output->top_count = sampler_score(sampler, logits, &output->score, top, wanted);
}

void job_score_prompt(Job *job, const int32_t *logits, Sampler *sampler)
{
    ASSERT(job_wants_score(job));
    size_t position = job->prompt_scored++;
    job->prompt_scores[position].score.id = job->sequence[position];
    score(job, job->limit + position, logits, sampler, &job->prompt_scores[position]);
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

/* An answer that has ended by itself is not halted: its own receipt must be true, as it is logged.
 */
static bool replay_must_halt(const Job *job, size_t index, int32_t token)
{
    const Claimed *claimed = &job->claimed;
    return job_wants_token(job) && (index == claimed->count || token != claimed->ids[index] ||
                                    (claimed->cut_off && index + 1 == claimed->count));
}

void job_advance(Job *job, const int32_t *logits, Sampler *sampler, Pool *pool)
{
    ASSERT(job_wants_token(job));
    const Target *target = job->target;
    size_t position = job_length(job);
    Matcher *closer =
        reasoning_limit_matcher(&job->reasoning, job->summary.completion_tokens, &job->answer);
    job->rules.matcher = closer ? closer : job->constraint.active;
    int32_t token = sampler_choose(sampler, &job->rules, logits, job->sequence, position);
    if (token == TOKEN_NONE) {
        job->summary.reason = FINISH_END_TOKEN;
        job->failed = closer || !constraint_may_end(&job->constraint, &job->error);
        if (closer)
            error_set(&job->error,
                      "reasoning cannot be ended at its budget: its closing tag needs a "
                      "token that the model lacks, or that logit_bias forbids");
        return;
    }
    job->sequence[position] = token;
    if (job->wants_digest)
        digest_step(job->summary.digest, logits, target->vocab, pool);

    size_t index = job->summary.completion_tokens++;
    OutputToken *output = &job->outputs[index];
    output->score.id = token;
    if (job->logprobs != LOGPROBS_OFF)
        score(job, index, logits, sampler, output);
    output->ends_generation = target->roles[token] == ROLE_END;
    if (output->ends_generation) {
        job->summary.reason = FINISH_END_TOKEN;
        answer_finish(&job->answer);
        output->text_offset = job->answer.released;
    } else {
        output->text_offset = answer_append(&job->answer, tokenizer_bytes(job->tokenizer, token));
        job->failed = !constraint_advance(&job->constraint, token, &job->answer, &job->error);
    }
    if (job_wants_token(job))
        publish(job, false);
    job->claimed.halted = job->claimed.ids && replay_must_halt(job, index, token);
}

void job_end(Job *job, const Error *error)
{
    if (job_has_work(job) || job->claimed.halted) {
        /* What is held back may be the start of a stop string, so it stays unseen. */
        job->summary.reason = FINISH_CANCELLED;
        job->failed = error && job_has_work(job);
        job->error = job->failed ? *error : (Error){ 0 };
    } else if (!job->failed) {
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

const OutputToken *job_prompt_scores(const Job *job)
{
    return job->prompt_scores;
}

Parts job_parts(const Job *job)
{
    return splitter_parts(job->splitter);
}

const Encoded *job_encoded(const Job *job)
{
    return &job->passages.results;
}

Str job_receipt(const Job *job)
{
    return job->record.receipt;
}

/* A replay that fails as the original did has done what was asked of it. */
static JobEvent last_event(const Job *job)
{
    static const Error unrecorded = { "the answer is withheld, because it could not be recorded" };
    if (atomic_load(&job->record.state) == RECORDING_FAILED)
        return (JobEvent){ .kind = EVENT_ERROR, .error = &unrecorded, .cause = REFUSAL_UNRECORDED };
    if (job->failed && job->summary.reason == FINISH_CANCELLED)
        return (JobEvent){ .kind = EVENT_ERROR,
                           .error = &job->error,
                           .cause = job->unreadable ? REFUSAL_UNREADABLE : REFUSAL_BUSY };
    if (job->failed && !job->claimed.ids)
        return (JobEvent){ .kind = EVENT_ERROR, .error = &job->error, .cause = REFUSAL_INVALID };
    return (JobEvent){ .kind = EVENT_DONE, .summary = &job->summary };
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
        splitter_update(job->splitter, str_make(job->answer.text, to.text_end));
    } else if (ended && job->taken == published &&
               atomic_load(&job->record.state) != RECORDING_PENDING) {
        splitter_finish(job->splitter);
        *event = last_event(job);
    } else {
        return false;
    }
    job->taken++;
    return true;
}
