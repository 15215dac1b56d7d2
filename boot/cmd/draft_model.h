/* Loads the model of --draft beside the one that it guesses for. Without that flag, both calls do
 * nothing. options are those of the main model. */
#ifndef BOOT_CMD_DRAFT_MODEL_H
#define BOOT_CMD_DRAFT_MODEL_H

#include "boot/cmd/command.h"
#include "int/decode/text_model.h"

/* Checks that the draft suits the main file and fits beside it, and adds its bytes to *planned. */
MUST_USE bool draft_plan(const Args *args, const Gguf *main_file, InstanceOptions options,
                         InstanceInfo *planned, Error *err);

/* After draft_plan. Sets model->draft and model->draft_file, which close_model closes. */
MUST_USE bool draft_open(const Args *args, InstanceOptions options, TextModel *model, Error *err);

#endif
