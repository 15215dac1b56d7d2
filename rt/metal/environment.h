/* What a process would learn from its environment, taken from the kernel command line. */
#ifndef RT_METAL_ENVIRONMENT_H
#define RT_METAL_ENVIRONMENT_H

#include "rt/metal/parse/command_line.h"

/* Checks hostname=, time= and pci=. The line is borrowed. */
MUST_USE bool environment_adopt(const CommandLine *line, Error *err);
/* Seconds since 1970 at start-up, if time= gives them. */
MUST_USE bool environment_start_time(int64_t *seconds);

#endif
