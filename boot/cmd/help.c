/* Writes a command's --help from its table of flags. */
#include "boot/cmd/command.h"
#include "rt/str.h"

enum { TEXT_COLUMN = 32, LINE_WIDTH = 100 };

static size_t current_column(const Buffer *out)
{
    size_t newline = str_find_last_byte(buffer_str(out), '\n');
    return newline == STR_NOT_FOUND ? out->len : out->len - newline - 1;
}

/* Starts a new line if a word this long does not fit, then spaces out to where it goes. */
static void make_way(Buffer *out, size_t len)
{
    if (current_column(out) + 1 + len > LINE_WIDTH)
        buffer_append_byte(out, '\n');
    size_t column = current_column(out);
    buffer_printf(out, "%*s", column < TEXT_COLUMN ? (int)(TEXT_COLUMN - column) : 1, "");
}

static void write_flag(const Flag *flag, Buffer *out)
{
    buffer_printf(out, "  %s", flag->names);
    if (!flag_is_positional(flag) && flag->kind != FLAG_SWITCH)
        buffer_printf(out, " %s", flag->value_name ? flag->value_name : "VALUE");
    if (current_column(out) + 2 > TEXT_COLUMN)
        buffer_append_byte(out, '\n');

    for (Str words = str_from_c(flag->help); words.len > 0;) {
        Str word = str_take_until(&words, ' ');
        make_way(out, word.len);
        buffer_append(out, word);
    }
    if (flag->choices) {
        make_way(out, str_from_c(flag->choices).len + STR("()").len);
        buffer_printf(out, "(%s)", flag->choices);
    }
    if (flag->fallback) {
        make_way(out, str_from_c(flag->fallback).len + STR("(default: )").len);
        buffer_printf(out, "(default: %s)", flag->fallback);
    }
    buffer_append_byte(out, '\n');
}

static void write_usage(const Command *command, Buffer *out)
{
    buffer_printf(out, "Usage: engine %s%s", command->name, command->members ? " KIND" : "");
    for (const Flag *const *entry = command->flags; *entry; entry++) {
        const Flag *flag = *entry;
        Str names = str_from_c(flag->names);
        Str name = str_take_until(&names, ',');
        if (flag_is_positional(flag))
            buffer_printf(out, flag->required ? " %s%s" : " [%s%s]", flag->names,
                          flag->repeats ? "..." : "");
        else if (flag->required)
            buffer_printf(out, " %.*s %s", STR_ARG(name), flag->value_name);
    }
    buffer_append_c(out, " [options]\n");
}

const char *command_member_word(const Command *family, const Command *member)
{
    return member->name + str_from_c(family->name).len + STR(" ").len;
}

static void write_members(const Command *family, Buffer *out)
{
    for (const Command *const *member = family->members; *member; member++)
        buffer_printf(out, "  %-12s%s\n", command_member_word(family, *member), (*member)->summary);
    buffer_printf(out, "\n'engine %s KIND --help' lists a kind's options.\n", family->name);
}

void command_write_help(const Command *command, Buffer *out)
{
    static const Flag help = { .names = "-h, --help", .kind = FLAG_SWITCH, .help = "show this" };
    buffer_printf(out, "engine %s: %s\n\n", command->name, command->summary);
    write_usage(command, out);
    buffer_append_byte(out, '\n');
    for (const Flag *const *flag = command->flags; *flag; flag++)
        if (flag_is_positional(*flag))
            write_flag(*flag, out);
    for (const Flag *const *flag = command->flags; *flag; flag++)
        if (!flag_is_positional(*flag))
            write_flag(*flag, out);
    if (command->members)
        write_members(command, out);
    else
        write_flag(&help, out);
    if (command->details)
        buffer_printf(out, "\n%s", command->details);
}
