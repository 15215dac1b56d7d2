/* Parses a command line against a command's table of flags. */
#include "boot/cmd/command.h"
#include "rt/str.h"

typedef struct {
    const Flag *flag;
    const char *value;
} Setting;

struct Args {
    const Command *command;
    Setting *settings; /* in the order given */
    size_t count;
    bool help, version;
};

bool flag_is_positional(const Flag *flag)
{
    return flag->names[0] != '-';
}

static bool list_has(const char *list, uint8_t separator, Str item)
{
    for (Str rest = str_from_c(list); rest.len > 0;)
        if (str_equal(str_trim(str_take_until(&rest, separator)), item))
            return true;
    return false;
}

static const Flag *find_option(const Command *command, Str name)
{
    for (const Flag *const *flag = command->flags; *flag; flag++)
        if (list_has((*flag)->names, ',', name))
            return *flag;
    return NULL;
}

static const Flag *next_positional(const Args *args)
{
    for (const Flag *const *flag = args->command->flags; *flag; flag++)
        if (flag_is_positional(*flag) && ((*flag)->repeats || !args_given(args, *flag)))
            return *flag;
    return NULL;
}

static size_t take_digits(Str *text)
{
    size_t count = 0;
    while (count < text->len && text->ptr[count] >= '0' && text->ptr[count] <= '9')
        count++;
    *text = str_skip(*text, count);
    return count;
}

static bool take_any_of(Str *text, Str characters)
{
    bool found = text->len > 0 && str_find_byte(characters, text->ptr[0]) != STR_NOT_FOUND;
    *text = str_skip(*text, found);
    return found;
}

static bool is_decimal(Str text)
{
    take_any_of(&text, STR("-"));
    size_t digits = take_digits(&text);
    if (take_any_of(&text, STR(".")))
        digits += take_digits(&text);
    if (take_any_of(&text, STR("eE"))) {
        take_any_of(&text, STR("+-"));
        if (!take_digits(&text))
            return false;
    }
    return digits > 0 && text.len == 0;
}

static bool check_value(const Flag *flag, Str name, const char *value, Error *err)
{
    Str text = str_from_c(value);
    int64_t number;
    if (flag->kind == FLAG_INTEGER &&
        (!str_parse_i64(text, &number) || number < flag->min || number > flag->max))
        return fail(err, "%.*s takes a whole number from %lld to %lld, not '%s'", STR_ARG(name),
                    (long long)flag->min, (long long)flag->max, value);
    if (flag->kind == FLAG_DECIMAL && !is_decimal(text))
        return fail(err, "%.*s takes a number such as 0.8, not '%s'", STR_ARG(name), value);
    if (flag->choices && !list_has(flag->choices, '|', text))
        return fail(err, "%.*s takes one of %s, not '%s'", STR_ARG(name), flag->choices, value);
    return true;
}

static bool add_setting(Args *args, const Flag *flag, Str name, const char *value, Error *err)
{
    args->settings[args->count++] = (Setting){ flag, value };
    return check_value(flag, name, value, err);
}

static bool parse_positional(Args *args, const char *word, Error *err)
{
    const Flag *flag = next_positional(args);
    if (!flag)
        return fail(err, "unexpected argument '%s'; see 'engine %s --help'", word,
                    args->command->name);
    return add_setting(args, flag, str_from_c(flag->names), word, err);
}

/* Parses the option at **next, and steps past it and its value. */
static bool parse_option(Args *args, const char *const **next, const char *const *end, Error *err)
{
    const char *word = *(*next)++;
    Str rest = str_from_c(word);
    Str name = str_take_until(&rest, '=');
    bool value_attached = word[name.len] == '=';

    const Flag *flag = find_option(args->command, name);
    if (!flag)
        return fail(err, "unknown option '%.*s'; see 'engine %s --help'", STR_ARG(name),
                    args->command->name);
    if (flag->kind == FLAG_SWITCH && value_attached)
        return fail(err, "%.*s takes no value", STR_ARG(name));
    if (flag->kind == FLAG_SWITCH || value_attached)
        return add_setting(args, flag, name, (const char *)rest.ptr, err);
    if (*next == end)
        return fail(err, "%.*s needs a value", STR_ARG(name));
    return add_setting(args, flag, name, *(*next)++, err);
}

static bool check_required(const Args *args, Error *err)
{
    for (const Flag *const *flag = args->command->flags; *flag; flag++)
        if ((*flag)->required && !args_given(args, *flag))
            return fail(err, "%s is missing; see 'engine %s --help'", (*flag)->names,
                        args->command->name);
    return true;
}

static bool parse_words(Args *args, const char *const *next, const char *const *end, Error *err)
{
    bool options_ended = false;
    while (next < end) {
        Str word = str_from_c(*next);
        if (options_ended || word.len < 2 || word.ptr[0] != '-') {
            if (!parse_positional(args, *next++, err))
                return false;
        } else if (str_equal_c(word, "--")) {
            options_ended = true;
            next++;
        } else {
            args->help = list_has("-h, --help", ',', word);
            args->version = str_equal_c(word, "--version");
            if (args->help || args->version)
                return true;
            if (!parse_option(args, &next, end, err))
                return false;
        }
    }
    return check_required(args, err);
}

const Args *args_parse(const Command *command, size_t count, const char *const *words, Arena *mem,
                       Error *err)
{
    Args *args = ARENA_NEW(mem, Args);
    Setting *settings = ARENA_ARRAY(mem, Setting, count);
    if (!args || !settings) {
        error_set(err, "not enough memory for %zu arguments", count);
        return NULL;
    }
    *args = (Args){ .command = command, .settings = settings };
    return parse_words(args, words, count ? words + count : words, err) ? args : NULL;
}

bool args_want_help(const Args *args)
{
    return args->help;
}

bool args_want_version(const Args *args)
{
    return args->version;
}

const char *args_nth(const Args *args, const Flag *flag, size_t n)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->settings[i].flag == flag && n-- == 0)
            return args->settings[i].value;
    return NULL;
}

bool args_given(const Args *args, const Flag *flag)
{
    return args_nth(args, flag, 0) != NULL;
}

size_t args_count(const Args *args, const Flag *flag)
{
    size_t count = 0;
    for (size_t i = 0; i < args->count; i++)
        count += args->settings[i].flag == flag;
    return count;
}

const char *args_text(const Args *args, const Flag *flag)
{
    for (size_t i = args->count; i-- > 0;)
        if (args->settings[i].flag == flag)
            return args->settings[i].value;
    return flag->fallback;
}

Str args_str(const Args *args, const Flag *flag)
{
    return str_from_c(args_text(args, flag));
}

int64_t args_integer(const Args *args, const Flag *flag)
{
    const char *text = args_text(args, flag);
    int64_t number = 0;
    bool valid = !text || str_parse_i64(str_from_c(text), &number);
    ASSERT(flag->kind == FLAG_INTEGER && valid);
    return number;
}
