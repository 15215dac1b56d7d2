#include "int/audit/replayer.h"

#include "int/audit/record.h"
#include "rt/str.h"

#define TEXT_ARENA (4 * GIB) /* address space, for the tokenizer and the template */

bool replayer_open(Replayer *replayer, Gguf *file, const InstanceOptions *options, Error *err)
{
    *replayer = (Replayer){ .model.file = file };
    return gguf_check_runnable(file, err) && arena_create(&replayer->text_mem, TEXT_ARENA, err) &&
           instance_open(file, options, &replayer->model.instance, err) &&
           gguf_check_unchanged(file, err);
}

void replayer_close(Replayer *replayer)
{
    runner_stop(&replayer->runner);
    instance_close(replayer->model.instance);
    arena_destroy(&replayer->text_mem);
    *replayer = (Replayer){ 0 };
}

static bool take_identity(Replayer *replayer, const ModelIdentity *identity, Error *err)
{
    TextModel *model = &replayer->model;
    Arena *mem = &replayer->text_mem;
    if (replayer->runner.service && model_identities_equal(&model->identity, identity))
        return true;
    runner_stop(&replayer->runner);
    arena_rewind(mem, 0);
    model->identity = *identity;
    if (!str_copy(mem, identity->split_rule, &model->identity.split_rule) ||
        !str_copy(mem, identity->template, &model->identity.template))
        return fail(err, "no memory for the receipt's template");
    return text_model_load_text(model, mem, err) && text_model_check_rows(model, err) &&
           runner_start(&replayer->runner, model, 1, err);
}

Verdict replayer_check(Replayer *replayer, const Receipt *receipt, Error *why)
{
    size_t positions = replay_positions(receipt->request.replay);
    size_t context = instance_info(replayer->model.instance)->context;
    if (positions > context)
        return judge(VERDICT_UNCHECKED, why,
                     "it needs a context of %zu tokens, and the model has %zu", positions, context);
    if (!take_identity(replayer, &receipt->identity, why))
        return VERDICT_UNCHECKED;
    Refusal refusal;
    Job *job = service_submit(replayer->runner.service, &receipt->request, &refusal);
    if (!job)
        return receipt_refused(&refusal, why);
    runner_finish(&replayer->runner, job);
    WrittenReceipt ours;
    Verdict verdict = receipt_write_whole(job, &ours, why)
                          ? receipt_compare(receipt->root, ours.line, why)
                          : VERDICT_UNCHECKED;
    arena_destroy(&ours.mem);
    job_release(job);
    return verdict;
}
