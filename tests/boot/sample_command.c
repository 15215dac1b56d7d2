#include "tests/boot/sample_command.h"

#include "rt/str.h"

const Flag sample_input = { .names = "IN", .required = true, .help = "the input" };
const Flag sample_output = { .names = "OUT", .help = "the output" };
const Flag sample_count = {
    .names = "-n, --n-predict",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = -1,
    .max = 99,
    .fallback = "7",
    .help = "how many",
};
const Flag sample_raw = { .names = "--raw", .kind = FLAG_SWITCH, .help = "no template" };
const Flag sample_temp = { .names = "--temp", .kind = FLAG_DECIMAL, .help = "how hot" };
const Flag sample_stop = { .names = "--stop", .repeats = true, .help = "where to end" };

static const Flag *const flags[] = {
    &sample_input, &sample_output, &sample_count, &sample_raw,
    &sample_temp,  &sample_stop,   MODEL_FLAGS,   NULL,
};

const Command sample_command = { .name = "sample", .summary = "shows flags", .flags = flags };

const Args *sample_parse(Str line, Arena *mem, Error *err)
{
    const char **words = ARENA_ARRAY(mem, const char *, line.len);
    size_t count = 0;
    while (line.len > 0) {
        Str word = str_take_until(&line, ' ');
        words[count++] = str_to_c(mem, str_take_until(&word, 0));
    }
    return args_parse(&sample_command, count, words, mem, err);
}
