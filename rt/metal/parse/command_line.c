#include "rt/metal/parse/command_line.h"

#include "rt/metal/settings.h"
#include "rt/str.h"

static bool is_quote(uint8_t c)
{
    return c == '\'' || c == '"';
}

bool command_line_take_word(Str *in, char *word, size_t size, Error *err)
{
    size_t len = 0;
    uint8_t quote = 0, c;
    while (str_take_u8(in, &c) && (quote || !ascii_is_space(c))) {
        if (quote ? c == quote : is_quote(c)) {
            quote = quote ? 0 : c;
            continue;
        }
        bool protects =
            !quote || (quote == '"' && in->len && (is_quote(*in->ptr) || *in->ptr == c));
        if (c == '\\' && protects && !str_take_u8(in, &c))
            return fail(err, "it ends in a backslash");
        if (len + 1 >= size)
            return fail(err, "it is too long");
        word[len++] = (char)c;
    }
    if (quote)
        return fail(err, "a %c is not closed", quote);
    word[len] = 0;
    while (in->len && ascii_is_space(*in->ptr))
        *in = str_skip(*in, 1);
    return true;
}

static bool assigns(Str text, const char *name)
{
    return str_take_prefix(&text, str_from_c(name)) && str_starts_with(text, STR("="));
}

static const char *setting_named_by(Str text)
{
    static const char *const names[] = { METAL_SETTING_NAMES };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (assigns(text, names[i]))
            return names[i];
    return NULL;
}

static bool is_variable(Str text)
{
    size_t len = 0;
    while (len < text.len && ((text.ptr[len] >= 'A' && text.ptr[len] <= 'Z') ||
                              text.ptr[len] == '_' || (len && ascii_is_digit(text.ptr[len]))))
        len++;
    return len && str_starts_with(str_skip(text, len), STR("="));
}

static bool may_repeat(const char *name)
{
    return str_equal_c(STR("disk"), name) || str_equal_c(STR("virtio_mmio.device"), name);
}

/* A word and its terminator are no longer than its source and the space after it: so all fit. */
bool command_line_parse(Str line, CommandLine *out, Error *err)
{
    ASSERT(line.len < COMMAND_LINE_SIZE);
    memset(out, 0, sizeof *out);
    while (line.len && ascii_is_space(*line.ptr))
        line = str_skip(line, 1);
    for (char *word = out->text; line.len; word += str_from_c(word).len + 1) {
        const char *setting = setting_named_by(line);
        Words *kind = setting                                      ? &out->settings
                      : !out->arguments.count && is_variable(line) ? &out->variables
                                                                   : &out->arguments;
        if (!command_line_take_word(&line, word, (size_t)(out->text + sizeof out->text - word),
                                    err))
            return fail(err, "the command line: %s", err->text);
        if (setting && !may_repeat(setting) && words_value(kind, setting, 0))
            return fail(err, "the command line gives %s= twice", setting);
        kind->items[kind->count++] = word;
    }
    return true;
}

const char *words_value(const Words *words, const char *name, size_t nth)
{
    for (size_t i = 0; i < words->count; i++)
        if (assigns(str_from_c(words->items[i]), name) && nth-- == 0)
            return words->items[i] + str_from_c(name).len + 1;
    return NULL;
}

bool mmio_place_parse(Str text, MmioPlace *out, Error *err)
{
    Str rest = text, size = str_take_until(&rest, '@'), address = str_take_until(&rest, ':');
    uint64_t interrupt;
    if (!size.len || !str_take_prefix(&address, STR("0x")) ||
        !str_parse_hex(address, &out->address) ||
        !str_parse_u64(str_take_until(&rest, ':'), &interrupt) || interrupt > UINT32_MAX)
        return fail(err, "virtio_mmio.device= needs a value such as 4K@0xd0000000:5, not '%.*s'",
                    STR_ARG(text));
    out->interrupt = (uint32_t)interrupt;
    return true;
}
