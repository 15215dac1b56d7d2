/* The flags that shape a request: the request itself for `run`, the defaults for `serve`. */
#ifndef BOOT_CMD_GENERATION_FLAGS_H
#define BOOT_CMD_GENERATION_FLAGS_H

#include "boot/cmd/command.h"
#include "int/decode/request.h"

extern const Flag flag_predict, flag_ignore_eos, flag_logit_bias, flag_settings[SETTING_COUNT];
extern const Flag flag_grammar, flag_grammar_file, flag_schema, flag_schema_file;
extern const Flag flag_template_file, flag_template_arguments, flag_template_date;

#define SAMPLING_FLAGS                                                                             \
    &flag_predict, &flag_settings[SETTING_TEMPERATURE], &flag_settings[SETTING_TOP_K],             \
        &flag_settings[SETTING_TOP_P], &flag_settings[SETTING_MIN_P],                              \
        &flag_settings[SETTING_TYPICAL_P], &flag_settings[SETTING_XTC_PROBABILITY],                \
        &flag_settings[SETTING_XTC_THRESHOLD], &flag_settings[SETTING_REPEAT_PENALTY],             \
        &flag_settings[SETTING_FREQUENCY_PENALTY], &flag_settings[SETTING_PRESENCE_PENALTY],       \
        &flag_settings[SETTING_REPEAT_LAST_N], &flag_settings[SETTING_SEED], &flag_logit_bias,     \
        &flag_ignore_eos, &flag_grammar, &flag_grammar_file, &flag_schema, &flag_schema_file

/* open_model reads the file and the date. */
#define TEMPLATE_FLAGS &flag_template_file, &flag_template_arguments, &flag_template_date

/* request_defaults(), with sampling, biases, max_tokens, ignore_eos, the format and
 * template_arguments set from both groups. It is quick, so call it before loading the model. */
MUST_USE bool generation_flags_read(const Args *args, Arena *mem, Request *out, Error *err);

#endif
