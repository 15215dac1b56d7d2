/* The commands, in the order of --help. X(name) stands for `const Command command_name`. */
#ifndef BOOT_CMD_COMMANDS_H
#define BOOT_CMD_COMMANDS_H

/* clang-format off */
#define COMMANDS(X) \
    X(serve) \
    X(run) \
    X(embed) \
    X(verify) \
    X(audit) \
    X(trace) \
    X(diff) \
    X(tokenize) \
    X(inspect) \
    X(plan) \
    X(perplexity) \
    X(eval) \
    X(bench) \
    X(gpu_check) \
    X(convert) \
    X(quantize) \
    X(pack) \
    /* end of the list */
/* clang-format on */

#endif
