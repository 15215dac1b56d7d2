#include "boot/cmd/mode_flags.h"

const Flag flag_rope_scaling = {
    .names = "--rope-scaling",
    .value_name = "RULE",
    .choices = LONG_ROPE_NAME,
    .help = "use the file's long LongRoPE factors, and so its whole context",
};

ModelModes mode_flags_read(const Args *args)
{
    return (ModelModes){ .long_rope = args_given(args, &flag_rope_scaling) };
}
