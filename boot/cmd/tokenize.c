/* The tokenize command: text in, token ids out. */
#include "boot/cmd/model_flags.h"
#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "tok/tokenizer.h"

/* Its ids and their working space fit in the command's arena. */
#define MAX_TEXT_BYTES (64 * MIB)

static const Flag flag_file = { .names = "-f, --file",
                                .value_name = "FILE",
                                .help =
                                    "tokenize this file's bytes, exactly as they are; - is stdin" };
static const Flag flag_prompt = { .names = "-p, --prompt",
                                  .value_name = "TEXT",
                                  .help = "tokenize this text; backslashes are not special" };
static const Flag flag_stdin = { .names = "--stdin",
                                 .kind = FLAG_SWITCH,
                                 .help = "tokenize standard input" };
static const Flag flag_no_bos = { .names = "--no-bos",
                                  .kind = FLAG_SWITCH,
                                  .help = "add no BOS or EOS, even if the model asks for them" };
static const Flag flag_no_parse = { .names = "--no-parse-special",
                                    .kind = FLAG_SWITCH,
                                    .help = "read control tokens' spellings as ordinary text" };
static const Flag flag_show_count = { .names = "--show-count",
                                      .kind = FLAG_SWITCH,
                                      .help = "print the number of tokens on a second line" };

static const Flag *const flags[] = { &flag_model,      &flag_file,       &flag_prompt,
                                     &flag_stdin,      &flag_no_bos,     &flag_no_parse,
                                     &flag_show_count, &flag_split_rule, NULL };

static bool read_text(const Args *args, Arena *mem, Str *text, Error *err)
{
    const char *path = args_given(args, &flag_stdin) ? "-" : args_text(args, &flag_file);
    if (path)
        return text_file_read_bytes(path, MAX_TEXT_BYTES, mem, text, err);
    *text = args_str(args, &flag_prompt);
    return true;
}

static bool print_ids(Tokens tokens, Arena *mem, Error *err)
{
    Buffer line = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < tokens.count; i++)
        buffer_printf(&line, "%s%d", i ? " " : "", tokens.ids[i]);
    if (line.overflow)
        return fail(err, "no room to print %zu ids", tokens.count);
    print_out("%.*s\n", STR_ARG(buffer_str(&line)));
    return true;
}

static bool tokenize(const Args *args, const char *path, const Gguf *file, Arena *mem, Error *err)
{
    const Tokenizer *tok;
    if (!tokenizer_load(file, args_str(args, &flag_split_rule), mem, &tok, err)) {
        model_name_in_error(path, err);
        return false;
    }
    if (tokenizer_warning(tok).len)
        print_err("warning: %.*s\n", STR_ARG(tokenizer_warning(tok)));

    EncodeReport report;
    EncodeOptions options = { .add_special = !args_given(args, &flag_no_bos),
                              .parse_control = !args_given(args, &flag_no_parse),
                              .report = &report };
    Str text;
    Tokens tokens;
    if (!read_text(args, mem, &text, err) ||
        !tokenizer_encode(tok, text, options, mem, &tokens, err) || !print_ids(tokens, mem, err))
        return false;
    if (args_given(args, &flag_show_count))
        print_out("Total number of tokens: %zu\n", tokens.count);
    if (report.lost_bytes)
        print_err("warning: the vocabulary has no token for %zu of the text's bytes\n",
                  report.lost_bytes);
    return true;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    int sources = args_given(args, &flag_file) + args_given(args, &flag_prompt) +
                  args_given(args, &flag_stdin);
    if (sources != 1)
        return fail(err, "give the text with exactly one of -f FILE, -p TEXT and --stdin");
    const char *path;
    Gguf *file;
    if (!model_flags_path(args, mem, &path, err) || !gguf_open(path, &file, err))
        return false;
    bool done = tokenize(args, path, file, mem, err);
    gguf_close(file);
    return done;
}

const Command command_tokenize = {
    .name = "tokenize",
    .summary = "print the token ids of a text",
    .details = "Prints the ids on one line, separated by spaces. A vocabulary-only file will do.\n",
    .flags = flags,
    .run = run,
};
