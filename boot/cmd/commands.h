/* The commands, in the order of --help. X(name) stands for `const Command command_name`. */
#ifndef BOOT_CMD_COMMANDS_H
#define BOOT_CMD_COMMANDS_H

/* clang-format off */
#define COMMANDS(X) \
    X(serve) \
    X(run) \
    X(tokenize) \
    X(inspect) \
    X(perplexity) \
    X(bench) \
    X(convert) \
    X(quantize) \
    /* end of the list */
/* clang-format on */

#endif
