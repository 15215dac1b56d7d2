/* What the members of `engine eval` share. */
#ifndef BOOT_CMD_EVAL_H
#define BOOT_CMD_EVAL_H

#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/prompt_flags.h"
#include "int/eval/needle.h"
#include "rt/progress.h"

extern const Command command_eval_choices, command_eval_answers, command_eval_needle,
    command_eval_kv;

/* ---- eval.c ---- */

extern const Flag flag_eval_results, flag_eval_json;

#define EVAL_FLAGS &flag_eval_results, &flag_eval_json

/* A run's ledger, with its progress and its report. It must not move. */
typedef struct {
    const Args *args;
    Ledger ledger;
    const char *unit;
    Progress bar;
    bool announced;
    size_t tenths; /* the last that was logged */
    Buffer report;
    JsonWriter writer;
} Evaluation;

/* `unit` names the tasks, in the plural. */
MUST_USE bool evaluation_start(Evaluation *run, const Args *args, size_t total, const char *unit,
                               Arena *mem, Error *err);
/* Closes the ledger and clears the bar. */
void evaluation_stop(Evaluation *run);
/* The caller adds its members, then prints. */
JsonWriter *evaluation_begin_report(Evaluation *run);
MUST_USE bool evaluation_print(Evaluation *run, void (*write_table)(const Json *, Buffer *),
                               Error *err);

/* open_model, and the file's SHA-256. */
MUST_USE bool eval_open_model(const Args *args, const ModelFlags *flags, Arena *mem, TextModel *out,
                              Error *err);
/* --chat-template-kwargs, or NULL. Unless the run chats, every flag for chats is refused. */
MUST_USE bool eval_read_chat_flags(const Args *args, bool chats, Arena *mem,
                                   const Json **template_arguments, Error *err);

/* ---- eval_needle_flags.c ---- */

extern const Flag flag_needle_lengths, flag_needle_depths, flag_needle_trials, flag_needle_seed,
    flag_needle_cap;

#define NEEDLE_FLAGS                                                                               \
    &flag_needle_lengths, &flag_needle_depths, &flag_needle_trials, &flag_needle_seed,             \
        &flag_needle_cap, &flag_raw, TEMPLATE_FLAGS

/* Flags that are given replace what *plan has; the defaults do so only if it has no depths yet.
 * Sets the model's context to the longest length, unless there is a -c or are no lengths.
 * haystack is a path, or NULL. */
MUST_USE bool needle_flags_read(const Args *args, const char *haystack, Arena *mem,
                                ModelFlags *model, NeedlePlan *plan, Error *err);
/* If the plan has no lengths: gives it the default ones. */
void needle_flags_default_lengths(NeedlePlan *plan, const ModelFlags *model,
                                  const InstanceInfo *info);

#endif
