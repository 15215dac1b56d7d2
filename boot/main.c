/* Picks the command, and turns its outcome into a message and an exit status. */
#include "boot/main.h"

#include "boot/cmd/command.h"
#include "boot/cmd/commands.h"
#include "kernels/nvidia/image.h"
#include "rt/format.h"
#include "rt/str.h"
#include "rt/version.h"

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_NOT_COMPARED = 2 };

#define DECLARE(name) extern const Command command_##name;
#define ADDRESS(name) &command_##name,
COMMANDS(DECLARE)
static const Command *const commands[] = { COMMANDS(ADDRESS) NULL };

static void print_overview(void (*print)(const char *format, ...))
{
    print("Runs language models in integer arithmetic: the same bits on every machine.\n\n"
          "Usage: engine COMMAND [options]\n\n"
          "Commands:\n");
    for (const Command *const *command = commands; *command; command++)
        print("  %-12s%s\n", (*command)->name, (*command)->summary);
    print("\n'engine COMMAND --help' lists a command's options; "
          "'engine --version' prints the version.\n");
}

static int print_version(void)
{
    print_out("engine %s (arithmetic version %d)\n", ENGINE_VERSION, ARITHMETIC_VERSION);

    GpuImage image;
    Error why;
    if (!gpu_image_read(&image, &why)) {
        print_out("%s\n", why.text);
        return EXIT_OK;
    }
    print_out("GPU kernels for NVIDIA %s:", image.architecture);
    for (size_t i = 0; i < image.count; i++)
        print_out(" %s", image.programs[i].name);
    print_out("\n");
    return EXIT_OK;
}

static int report(const Command *command, const Error *err, int status)
{
    print_err("engine%s%s: %s\n", command ? " " : "", command ? command->name : "", err->text);
    return status;
}

static int run_comparison(const Command *command, const Args *args, Arena *mem)
{
    Error err = { 0 };
    int status = command->compare(args, mem, &err);
    if (status == EXIT_OK && print_out_failed())
        return report(command, &(Error){ "cannot write to standard output" }, EXIT_NOT_COMPARED);
    return *err.text ? report(command, &err, status) : status;
}

/* Among a family's members or, for NULL, all commands. Reports a name that is unknown. */
static const Command *find_command(const Command *family, const char *name)
{
    for (const Command *const *entry = family ? family->members : commands; *entry; entry++)
        if (str_equal_c(str_from_c(name),
                        family ? command_member_word(family, *entry) : (*entry)->name))
            return *entry;
    Error err;
    if (family)
        error_set(&err, "unknown kind '%s'; see 'engine %s --help'", name, family->name);
    else
        error_set(&err, "unknown command '%s'; see 'engine --help'", name);
    report(family, &err, EXIT_USAGE);
    return NULL;
}

/* Takes the one or two words that name a command. There is at least one. */
static const Command *take_command(size_t *count, const char *const **words)
{
    const Command *command = NULL;
    do {
        command = find_command(command, *(*words)++);
        --*count;
    } while (command && command->members && *count && ***words != '-');
    return command;
}

static int run_command(const Command *command, size_t count, const char *const *words)
{
    if (!command)
        return EXIT_USAGE;
    Error err = { 0 };
    static Arena mem;
    if (!arena_create(&mem, COMMAND_ARENA_SIZE, &err))
        return report(command, &err, command->compare ? EXIT_NOT_COMPARED : EXIT_FAILED);
    const Args *args = args_parse(command, count, words, &mem, &err);
    if (!args)
        return report(command, &err, EXIT_USAGE);
    if (args_want_version(args))
        return print_version();
    if (args_want_help(args)) {
        Buffer help = buffer_make(&mem, SIZE_MAX);
        command_write_help(command, &help);
        print_out("%.*s", STR_ARG(buffer_str(&help)));
        return EXIT_OK;
    }
    if (command->members) {
        error_set(&err, "say which kind; see 'engine %s --help'", command->name);
        return report(command, &err, EXIT_USAGE);
    }
    if (command->compare)
        return run_comparison(command, args, &mem);
    return command->run(args, &mem, &err) ? EXIT_OK : report(command, &err, EXIT_FAILED);
}

static int dispatch(size_t count, const char *const *words)
{
    if (count == 0) {
        print_overview(print_err);
        return EXIT_USAGE;
    }
    Str first = str_from_c(words[0]);
    if (str_equal_c(first, "--version"))
        return print_version();
    if (!str_equal_c(first, "--help") && !str_equal_c(first, "-h") && !str_equal_c(first, "help")) {
        const Command *command = take_command(&count, &words);
        return run_command(command, count, words);
    }
    words++;
    if (--count)
        return run_command(take_command(&count, &words), 1, (const char *const[]){ "--help" });
    print_overview(print_out);
    return EXIT_OK;
}

int engine_main(size_t count, const char *const *words)
{
    int status = dispatch(count, words);
    if (status != EXIT_OK || !print_out_failed())
        return status;
    print_err("engine: cannot write to standard output\n");
    return EXIT_FAILED;
}
