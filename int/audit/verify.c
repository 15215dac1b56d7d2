/* The second pass of `verify`: the replays, a model at a time. */
#include "int/audit/evidence.h"
#include "int/audit/replayer.h"
#include "rt/format.h"

/* What some answers are replayed with. */
typedef struct {
    const uint8_t *model;
    const Adapters *adapters; /* NULL for any, and any modes */
    ModelModes modes;
} Setup;

static bool waits_for(const Pending *pending, Setup setup)
{
    return !pending->settled && !memcmp(pending->model, setup.model, SHA256_BYTES) &&
           (!setup.adapters || (adapters_equal(pending->adapters, setup.adapters) &&
                                modes_equal(pending->modes, setup.modes)));
}

bool evidence_is_pending(const Evidence *evidence)
{
    for (size_t i = 0; i < evidence->pending_count; i++)
        if (!evidence->pending[i].settled)
            return true;
    return false;
}

/* With one line for them all. */
static void give_up(Evidence *evidence, Setup setup, const Adapter *missing, const char *problem)
{
    char hex[SHA256_HEX_SIZE];
    format_hex(hex, missing ? missing->sha256 : setup.model, SHA256_BYTES);
    size_t count = 0;
    for (Pending *pending = evidence->pending;
         pending < evidence->pending + evidence->pending_count; pending++) {
        count += waits_for(pending, setup);
        pending->settled |= waits_for(pending, setup);
    }
    evidence->verdict = verdict_worse(evidence->verdict, VERDICT_UNCHECKED);
    evidence->print("unchecked: %zu %s the %s with SHA-256 %s, but %s\n", count,
                    count == 1 ? "answer needs" : "answers need", missing ? "adapter" : "model",
                    hex, problem);
}

static void replay_one(Evidence *evidence, Replayer *replayer, const Pending *pending)
{
    Error why;
    EntrySource source;
    OpenedEntry opened = { 0 };
    Verdict verdict = VERDICT_UNCHECKED;
    if (exhibit_open(pending->exhibit, &source, &why)) {
        entry_open(&source, &pending->entry, &opened);
        exhibit_close(&source);
        if (opened.receipt.replayable && !memcmp(opened.receipt.hash, pending->hash, SHA256_BYTES))
            verdict = replayer_check(replayer, &opened.receipt, &why);
        else
            error_set(&why, "the file has changed while it was being checked");
    }
    if (verdict != VERDICT_SAME)
        evidence_report(evidence, verdict, pending->exhibit, pending->entry.line, &why);
    evidence->verified += verdict == VERDICT_SAME && opened.verdict == VERDICT_SAME;
    evidence->verdict = verdict_worse(evidence->verdict, opened.verdict);
    arena_destroy(&opened.mem);
}

static void replay_setup(Evidence *evidence, Gguf *file, Setup setup, InstanceOptions options)
{
    Adapters adapters = *setup.adapters;
    const Adapter *missing =
        adapters_find_files(&adapters, evidence->adapters, evidence->adapter_count);
    if (missing) {
        give_up(evidence, setup, missing, "neither --lora nor --models gives it");
        return;
    }
    options.adapters = &adapters;
    options.modes = setup.modes;
    options.context = 0;
    options.own_bytes = service_bytes(file, 1, options.threads);
    options.own_bytes_per_token = SERVICE_BYTES_PER_TOKEN;
    for (size_t i = 0; i < evidence->pending_count; i++)
        if (waits_for(&evidence->pending[i], setup))
            options.context = MAX(options.context, evidence->pending[i].positions);
    /* One answer that is too long must not keep the others from being checked. */
    Error err;
    if (!instance_plan(file, &options, &(InstanceInfo){ 0 }, &err))
        options.context = 0;
    Replayer replayer;
    if (!replayer_open(&replayer, file, &options, &err)) {
        error_set(&err, "it cannot be run: %s", err.text);
        give_up(evidence, setup, NULL, err.text);
    }
    for (size_t i = 0; i < evidence->pending_count; i++) {
        if (!waits_for(&evidence->pending[i], setup))
            continue;
        evidence->pending[i].settled = true;
        replay_one(evidence, &replayer, &evidence->pending[i]);
    }
    replayer_close(&replayer);
}

void evidence_replay(Evidence *evidence, Gguf *file, const uint8_t sha256[SHA256_BYTES],
                     InstanceOptions options)
{
    for (size_t i = 0; i < evidence->pending_count; i++) {
        const Pending *pending = &evidence->pending[i];
        if (waits_for(pending, (Setup){ .model = sha256 }))
            replay_setup(evidence, file, (Setup){ sha256, pending->adapters, pending->modes },
                         options);
    }
}

/* True answers that may not mean what a reader of the request would take them to. */
static void point_out_caveats(const Evidence *evidence)
{
    if (evidence->own_templates)
        evidence->print(
            "note: answers with another chat template than the model's: %zu; it can put "
            "anything in the prompt, so read replay.model.template\n",
            evidence->own_templates);
    if (evidence->own_split_rules)
        evidence->print("note: answers with another split rule than the model's: %zu\n",
                        evidence->own_split_rules);
    if (evidence->adapted)
        evidence->print("note: answers with LoRA adapters: %zu; see replay.model.adapters\n",
                        evidence->adapted);
    if (evidence->in_modes)
        evidence->print("note: answers in a mode that changes the logits: %zu; see "
                        "replay.model\n",
                        evidence->in_modes);
    if (evidence->cut_off)
        evidence->print(
            "note: answers that were cancelled, and are checked as far as they go: %zu\n",
            evidence->cut_off);
}

Verdict evidence_conclude(Evidence *evidence, const char *problem)
{
    for (size_t i = 0; i < evidence->pending_count; i++)
        if (!evidence->pending[i].settled)
            give_up(evidence, (Setup){ .model = evidence->pending[i].model }, NULL, problem);
    if (evidence->verdict == VERDICT_SAME)
        point_out_caveats(evidence);
    if (evidence->head.sequence) {
        char hex[SHA256_HEX_SIZE];
        format_hex(hex, evidence->head.hash, SHA256_BYTES);
        evidence->print("log: entries %llu to %llu\nhead: %s\n",
                        (unsigned long long)evidence->first_sequence,
                        (unsigned long long)evidence->head.sequence, hex);
    }
    if (evidence->verdict == VERDICT_SAME)
        evidence->print("verified: %zu %s\n", evidence->verified,
                        evidence->verified == 1 ? "answer" : "answers");
    else if (evidence->answers > 1)
        evidence->print("%s: see above; %zu of %zu answers replay as they are recorded\n",
                        verdict_word(evidence->verdict), evidence->verified, evidence->answers);
    return evidence->verdict;
}
