#include "boot/cmd/memory_flags.h"

#include "rt/str.h"

const Flag flag_memory = {
    .names = "--memory",
    .value_name = "SIZE",
    .help = "what the loaded models may take together, such as 12G (default: the machine's limit)",
};

const Flag flag_expert_cache = {
    .names = "--expert-cache",
    .value_name = "SIZE",
    .help =
        "the most memory for a model's experts; the rest stream from disk (default: all there is)",
};

static Str take_digits(Str *text)
{
    size_t len = 0;
    while (len < text->len && ascii_is_digit(text->ptr[len]))
        len++;
    Str digits = str_slice(*text, 0, len);
    *text = str_skip(*text, len);
    return digits;
}

/* 0 if it is no unit. */
static uint64_t unit_bytes(Str unit)
{
    if (!unit.len || str_equal_nocase(unit, STR("B")))
        return 1;
    size_t power = str_find_byte(STR("kmgt"), unit.ptr[0] | 0x20);
    Str rest = str_skip(unit, 1);
    bool known = !rest.len || str_equal_nocase(rest, STR("B")) ||
                 str_equal_nocase(rest, STR("i")) || str_equal_nocase(rest, STR("iB"));
    return known && power != STR_NOT_FOUND ? (uint64_t)KIB << (10 * power) : 0;
}

bool parse_size(Str text, uint64_t *out)
{
    enum { MAX_DECIMALS = 6 }; /* 10^6 * 2^40 < 2^60 */
    Str digits = take_digits(&text);
    Str decimals = str_take_prefix(&text, STR(".")) ? take_digits(&text) : STR("0");
    uint64_t whole, fraction, unit = unit_bytes(str_trim(text));
    if (!str_parse_u64(digits, &whole) || !str_parse_u64(decimals, &fraction) ||
        decimals.len > MAX_DECIMALS)
        return false;
    fraction *= unit;
    for (size_t i = 0; i < decimals.len; i++)
        fraction /= 10;
    return !__builtin_mul_overflow(whole, unit, out) &&
           !__builtin_add_overflow(*out, fraction, out) && *out;
}

bool read_size_flag(const Args *args, const Flag *flag, uint64_t *out, Error *err)
{
    *out = 0;
    return !args_given(args, flag) || parse_size(args_str(args, flag), out) ||
           fail(err, "%s needs a size such as 512M or 1.5G, not '%s'", flag->names,
                args_text(args, flag));
}

bool memory_flags_read(const Args *args, uint64_t *memory, uint64_t *expert_cache, Error *err)
{
    return read_size_flag(args, &flag_memory, memory, err) &&
           read_size_flag(args, &flag_expert_cache, expert_cache, err);
}
