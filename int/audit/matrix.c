#include "int/audit/matrix.h"

#include "int/audit/canonical.h"
#include "int/decode/runner.h"
#include "rt/platform.h"
#include "rt/str.h"

static const ReceiptLabel label = { .max_bytes = RECORD_MAX_BYTES };

bool subject_prepare(Subject *subject, Error *err)
{
    TextModel *model = &subject->model;
    subject->options.adapters = &model->identity.adapters;
    model->identity.modes = subject->options.modes;
    InstanceOptions unlimited = subject->options;
    unlimited.memory = UINT64_MAX; /* so that the context is the model's, and not the machine's */
    unlimited.gpu.layers = 0;
    if (!gguf_check_runnable(model->file, err) || !text_model_load_text(model, subject->mem, err) ||
        !instance_plan(model->file, &unlimited, &subject->planned, err))
        return false;
    Pooling pooling = subject->planned.pooling;
    subject->options.context = MIN(subject->planned.context, subject->suite->context);
    subject->request_count = pooling ? SUITE_ENCODER_REQUESTS : subject->suite->request_count;
    for (size_t i = 0; i < subject->request_count; i++) {
        Request *request = &subject->requests[i];
        if (!(pooling ? suite_encoder_request(pooling, i, subject->mem, request, err)
                      : suite_request(subject->suite, i, model->chat, subject->mem, request, err)))
            return false;
        request->receipt = &label;
    }
    return true;
}

typedef struct {
    Subject *subject;
    const Trial *trial;
    Outcome *outcome;
    Runner runner;
} Run;

static void add_verdict(Outcome *outcome, Verdict verdict, const Error *why)
{
    if (verdict_worse(outcome->verdict, verdict) != outcome->verdict)
        outcome->why = *why;
    outcome->verdict = verdict_worse(outcome->verdict, verdict);
}

static bool load(Run *run, Error *err)
{
    const Trial *trial = run->trial;
    TextModel *model = &run->subject->model;
    InstanceOptions options = run->subject->options;
    options.kernels = trial->kernels ? trial->kernels : options.kernels;
    options.threads = trial->threads ? trial->threads : options.threads;
    options.batch = trial->chunk;
    options.sequences = trial->together ? SUITE_MAX_REQUESTS : 1;
    options.cache_tokens =
        trial->small_cache ? options.context : SUITE_MAX_REQUESTS * options.context;
    options.gpu.layers = MIN(options.gpu.layers, trial->gpu_layers);
    options.poison = true;
    options.memory = (options.memory ? options.memory : os_memory_limit()) / (trial->draft ? 2 : 1);
    const InstanceInfo *planned = &run->subject->planned;
    if (trial->streamed && !options.expert_cache)
        options.expert_cache = MAX(planned->expert_bytes / 3, planned->least_expert_cache_bytes);
    model->max_guesses = model->min_guesses = trial->guesses;
    if (!instance_open(model->file, &options, &model->instance, err) ||
        !text_model_check_rows(model, err))
        return false;
    options.pool = instance_pool(model->instance);
    return !trial->draft || instance_open(model->file, &options, &model->draft, err);
}

static void unload(TextModel *model)
{
    instance_close(model->draft);
    instance_close(model->instance);
    model->draft = model->instance = NULL;
}

static uint64_t count_signs(Sign sign, const Summary *summary)
{
    return sign == SIGN_CACHED      ? summary->cached_tokens
           : sign == SIGN_PREEMPTED ? summary->preemptions
           : sign == SIGN_GUESSED   ? summary->drafted_tokens
                                    : 0;
}

static Verdict keep_or_compare(Subject *subject, size_t index, Str receipt, Error *why)
{
    Json *reference = &subject->references[index];
    if (json_present(reference))
        return receipt_compare(reference, receipt, why);
    Str kept;
    if (!str_copy(subject->mem, receipt, &kept))
        return judge(VERDICT_UNCHECKED, why, "no memory for the reference's receipts");
    return json_parse(kept, subject->mem, reference, why) ? VERDICT_SAME : VERDICT_UNCHECKED;
}

static void collect(Run *run, size_t index, Job *job)
{
    Outcome *outcome = run->outcome;
    JobEvent last = runner_finish(&run->runner, job);
    if (last.kind == EVENT_DONE)
        outcome->signs += count_signs(run->trial->sign, last.summary);
    Error why;
    WrittenReceipt written;
    Verdict verdict = receipt_write_whole(job, &written, &why)
                          ? keep_or_compare(run->subject, index, written.line, &why)
                          : VERDICT_UNCHECKED;
    arena_destroy(&written.mem);
    job_release(job);
    if (verdict != VERDICT_SAME)
        error_set(&why, "%s, request %zu: %s", run->subject->name, index + 1, why.text);
    outcome->answers++;
    outcome->different += verdict == VERDICT_MISMATCH;
    add_verdict(outcome, verdict, &why);
}

static Job *submit(Run *run, size_t index, Error *err)
{
    Subject *subject = run->subject;
    Receipt claimed = { .request = subject->requests[index] };
    if (run->trial->replay &&
        receipt_open(&subject->references[index], subject->mem, &claimed, err) != VERDICT_SAME)
        return NULL;
    Refusal refusal;
    Job *job = service_submit(run->runner.service, &claimed.request, &refusal);
    if (!job)
        error_set(err, "request %zu is refused: %s", index + 1, refusal.error.text);
    return job;
}

/* A new service has an empty cache. */
static bool run_group(Run *run, size_t first, size_t count, Error *err)
{
    if (!run->trial->warm)
        runner_stop(&run->runner);
    if (!run->runner.service &&
        !runner_start(&run->runner, &run->subject->model, SUITE_MAX_REQUESTS, err))
        return false;
    Job *jobs[SUITE_MAX_REQUESTS];
    size_t submitted = 0;
    service_hold(run->runner.service, true);
    while (submitted < count && (jobs[submitted] = submit(run, first + submitted, err)))
        submitted++;
    service_hold(run->runner.service, false);
    for (size_t i = 0; i < submitted; i++)
        collect(run, first + i, jobs[i]);
    return submitted == count;
}

void subject_try(Subject *subject, const Trial *trial, Outcome *outcome)
{
    if (subject->planned.pooling && trial->sign)
        return;
    Run run = { subject, trial, .outcome = outcome };
    size_t count = subject->request_count;
    size_t first = trial->slow && !subject->generated ? count - 1 : 0;
    size_t group = trial->together ? count - first : 1, total = trial->warm ? 2 * count : count;
    if (trial->streamed && !subject->planned.expert_bytes)
        return;
    Error err;
    bool ok = load(&run, &err);
    for (size_t done = first; ok && done < total; done += group)
        ok = run_group(&run, done % count, group, &err);
    runner_stop(&run.runner);
    if (ok && instance_gpu_failed(subject->model.instance))
        ok = fail(&err, "the GPU failed, and the CPU gave the answers");
    if (ok && trial->streamed)
        outcome->signs += instance_traffic(subject->model.instance).read_bytes / KIB;
    unload(&subject->model);
    if (!ok)
        add_verdict(outcome, judge(VERDICT_UNCHECKED, &err, "%s: %s", subject->name, err.text),
                    &err);
}

bool subject_hash(const Subject *subject, Sha256 *fingerprint, Error *err)
{
    for (size_t i = 0; i < subject->request_count; i++) {
        uint8_t hash[SHA256_BYTES];
        if (!canonical_hash(json_get(&subject->references[i], "replay"), "model", subject->mem,
                            hash, err))
            return false;
        sha256_update(fingerprint, hash, sizeof hash);
    }
    return true;
}
