/* Runs machine code that has VNNI or AMX instructions on a CPU without them. Each one traps, and is
 * decoded and carried out in C; all the code around it runs natively. */
#ifndef TESTS_KERNELS_X86_TRAPS_H
#define TESTS_KERNELS_X86_TRAPS_H

#include "rt/base.h"

/* From now on in this process. Any other unknown instruction fails the test. */
void traps_install(void);

/* How many instructions have been carried out. */
size_t traps_count(void);

#endif
