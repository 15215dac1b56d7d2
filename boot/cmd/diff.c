#include "boot/cmd/command.h"
#include "boot/cmd/text_file.h"
#include "int/audit/trace_diff.h"
#include "rt/format.h"

#define TRACE_LIMIT (1 * GIB)

static const Flag first = { .names = "A",
                            .required = true,
                            .help = "a file from 'engine trace'; - is stdin" };
static const Flag second = { .names = "B", .required = true, .help = "another" };

static const Flag *const flags[] = { &first, &second, NULL };

static bool read_trace(const char *path, Arena *mem, TraceText *out, Error *err)
{
    out->name = path;
    if (!text_file_read_up_to(path, TRACE_LIMIT, mem, &out->text, err))
        return false;
    out->text = text_without_mark(out->text);
    return true;
}

static int compare(const Args *args, Arena *mem, Error *err)
{
    TraceText a, b;
    if (!read_trace(args_text(args, &first), mem, &a, err) ||
        !read_trace(args_text(args, &second), mem, &b, err))
        return VERDICT_UNCHECKED;
    Buffer report = buffer_make(mem, SIZE_MAX);
    *err = (Error){ 0 };
    Verdict verdict = trace_diff(a, b, &report, err);
    print_out("%.*s", STR_ARG(buffer_str(&report)));
    return (int)verdict;
}

const Command command_diff = {
    .name = "diff",
    .summary = "name the first position, layer and operation where two traces part",
    .details = "The exit status is 0 if they are the same, 1 if they differ, and 2 if one cannot "
               "be read.\n",
    .flags = flags,
    .compare = compare,
};
