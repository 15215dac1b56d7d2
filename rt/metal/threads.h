/* Threads take turns on the processors, in slices, from one queue. */
#ifndef RT_METAL_THREADS_H
#define RT_METAL_THREADS_H

#include "rt/metal/interrupts.h"
#include "rt/metal/processor.h"

/* Leaves start-up code and its stack behind: from here on this processor runs threads. */
_Noreturn void threads_enter(void);

/* At the end of every interrupt: replaces *registers if something else is to run. */
void threads_choose(Processor *self, Registers *registers);

/* Whether the address is just below the stack of this processor's thread. */
bool threads_is_stack_guard(uint64_t address);

#endif
