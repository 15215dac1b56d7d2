/* Runs a function in a copy of this process, so that a crash or a hang ends only the copy. */
#ifndef RT_CHILD_H
#define RT_CHILD_H

#include "rt/base.h"

/* The child works on a copy of the `size` bytes at `result`, which then replaces them. Fails, and
 * leaves them alone, if the function has not returned by the time limit or the child's end. The
 * child has only the calling thread. */
MUST_USE bool os_run_child(void (*run)(void *result), void *result, size_t size, uint64_t limit_ns,
                           Error *err);

#endif
