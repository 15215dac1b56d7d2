/* A command and its flags, as tables that drive both parsing and --help.
 *
 *     static const Flag predict = { .names = "-n, --n-predict, --predict", .kind = FLAG_INTEGER,
 *                                   .value_name = "N", .min = -1, .max = INT32_MAX,
 *                                   .fallback = "-1", .help = "tokens to generate" };
 *     static const Flag *const flags[] = { MODEL_FLAGS, &predict, NULL };
 *     static bool run(const Args *args, Arena *mem, Error *err)
 *     {
 *         int64_t count = args_integer(args, &predict);
 *         ...
 *     }
 *     const Command command_run = { .name = "run", .summary = "...", .flags = flags, .run = run };
 *
 * Then add the command to the list in boot/cmd/commands.h. A group of flags that commands share is
 * a macro that lists their addresses, like MODEL_FLAGS. */
#ifndef BOOT_CMD_COMMAND_H
#define BOOT_CMD_COMMAND_H

#include "rt/arena.h"
#include "rt/base.h"
#include "rt/buffer.h"

typedef enum {
    FLAG_TEXT,
    FLAG_INTEGER, /* from min to max */
    FLAG_SWITCH,  /* takes no value */
    FLAG_DECIMAL, /* such as 0.8, .5, -1 or 1e-5: the form is checked, and the text handed over */
} FlagKind;

typedef struct {
    /* Spellings, separated by ", ". A value follows as the next word or after '='. A name with
     * no dash, such as "FILE", makes a positional argument; those fill in table order. */
    const char *names;
    FlagKind kind;
    const char *value_name; /* for --help: "N", "FILE" */
    const char *help;       /* a lower-case phrase with no full stop */
    const char *fallback;   /* the default, as it would be typed; NULL for none */
    const char *choices;    /* for FLAG_TEXT: the only values allowed, as "a|b|c"; NULL for any */
    int64_t min, max;
    bool required;
    bool repeats; /* every value is kept, for args_nth; otherwise the last one given wins */
} Flag;

typedef struct Args Args;

typedef struct Command {
    const char *name;
    const char *summary;      /* one lower-case line for the command list */
    const char *details;      /* more lines for --help, each ending in a newline; may be NULL */
    const Flag *const *flags; /* ends with NULL */
    /* mem reserves COMMAND_ARENA_SIZE and lasts as long as the process. On false, main prints
     * "engine NAME: " and the error, and exits with 1. A bad command line exits with 2. */
    bool (*run)(const Args *args, Arena *mem, Error *err);
    /* In place of `run`, for a command whose 1 means "they differ": it returns its own status, and
     * any failure is 2. main prints the error unless that is empty. */
    int (*compare)(const Args *args, Arena *mem, Error *err);
    /* In place of both, for a family: the commands that its next word picks, ending with NULL. Each
     * is named with both words, as "eval needle". */
    const struct Command *const *members;
} Command;

#define COMMAND_ARENA_SIZE (4 * GIB)

/* Whether the flag was on the command line: the value of a switch. */
bool args_given(const Args *args, const Flag *flag);
/* The value as typed, else the fallback, else NULL. */
const char *args_text(const Args *args, const Flag *flag);
/* The same as a Str, empty in place of NULL. */
Str args_str(const Args *args, const Flag *flag);
/* The value, else the fallback, else 0. */
int64_t args_integer(const Args *args, const Flag *flag);
/* Value n, from 0, of a flag that repeats; NULL past the last. */
const char *args_nth(const Args *args, const Flag *flag, size_t n);
/* How many times it was given. */
size_t args_count(const Args *args, const Flag *flag);

/* Parses the words after the command's name, which must outlive the result. NULL on a bad line. */
MUST_USE const Args *args_parse(const Command *command, size_t count, const char *const *words,
                                Arena *mem, Error *err);
/* Whether -h or --help, or --version, was met. Either ends parsing. */
bool args_want_help(const Args *args);
bool args_want_version(const Args *args);

bool flag_is_positional(const Flag *flag);

/* The word that picks one of a family's members. */
const char *command_member_word(const Command *family, const Command *member);

void command_write_help(const Command *command, Buffer *out);

#endif
