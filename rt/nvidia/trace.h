/* The lines of a trace, on stderr. docs/gpu-check.md has their format, which the capture of
 * libcuda shares. */
#ifndef RT_NVIDIA_TRACE_H
#define RT_NVIDIA_TRACE_H

#include "rt/base.h"

/* `mark` is '>' before the call, '<' after it, and '!' after one that the kernel refused. */
void trace_ioctl(char mark, const char *path, uint32_t request, Str argument, Str parameters,
                 const char *purpose);
/* Memory that the GPU is about to read. */
void trace_memory(const char *kind, uint64_t address, Str bytes);

#endif
