/* Loads a model for a command, and says on stderr what an audit needs to repeat the run. */
#ifndef BOOT_CMD_OPEN_MODEL_H
#define BOOT_CMD_OPEN_MODEL_H

#include "boot/cmd/model_flags.h"
#include "int/decode/text_model.h"

/* flags is from model_flags_read, perhaps with the command's own context; args is read for
 * TEMPLATE_FLAGS and SCHEDULER_FLAGS. A missing or broken template in the file only leaves
 * out->chat NULL, but a bad --chat-template-file is an error. The tokenizer and the template live
 * in mem. */
MUST_USE bool open_model(const Args *args, const ModelFlags *flags, Arena *mem, TextModel *out,
                         Error *err);

/* What open_model would come to, without loading. The bytes include a draft model's. */
MUST_USE bool plan_model(const Args *args, const ModelFlags *flags, InstanceInfo *out, Error *err);

/* Reads and checks --chat-template-file. Without that flag, *out is left alone. */
MUST_USE bool read_template_file(const Args *args, Arena *mem, Str *out, Error *err);

void close_model(TextModel *model);

#endif
