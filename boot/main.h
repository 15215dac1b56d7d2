#ifndef BOOT_MAIN_H
#define BOOT_MAIN_H

#include "rt/base.h"

/* Runs a command line, given without the program's name, and returns the exit status. */
int engine_main(size_t count, const char *const *words);

#endif
