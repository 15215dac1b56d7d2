/* Limits read from /proc and /sys, either of which may be missing. Each takes the folder that
 * holds those two: "" but in tests. */
#ifndef RT_LINUX_LIMITS_H
#define RT_LINUX_LIMITS_H

#include "rt/base.h"

/* The tightest limit of this process's cgroup and its ancestors, v1 or v2; UINT64_MAX for none.
 * A CPU quota is rounded down, to no less than 1. */
uint64_t linux_cgroup_cpus(const char *root);
uint64_t linux_cgroup_memory(const char *root);

enum { LINUX_MAX_CPUS = 8192 };

typedef struct {
    uint64_t words[LINUX_MAX_CPUS / 64];
} LinuxCpuSet;

/* How many physical cores the CPUs are on. A CPU of unknown topology counts as its own core. */
size_t linux_count_cores(const char *root, const LinuxCpuSet *cpus);

#endif
