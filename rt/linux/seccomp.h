/* Builds a seccomp filter from rules, and installs it. The first rule that matches a call decides,
 * and a call that none matches fails with EPERM. */
#ifndef RT_LINUX_SECCOMP_H
#define RT_LINUX_SECCOMP_H

#include "rt/linux/syscall.h"

/* Holds if (word & mask) == value, so a zeroed test always holds. */
typedef struct {
    uint32_t word; /* 2n is the low half of argument n, and 2n + 1 the high half */
    uint32_t mask, value;
} SeccompTest;

/* clang-format off */
#define ARG_BITS(n, mask, value) { 2 * (n), (uint32_t)(mask), (uint32_t)(value) }
/* For an argument that the kernel takes as an int, and so reads only the low half of. */
#define ARG_IS(n, value)         ARG_BITS(n, UINT32_MAX, value)
#define ARG_LACKS(n, bits)       ARG_BITS(n, bits, 0)
/* Two tests. */
#define ARG_IS_NULL(n)           ARG_IS(n, 0), { 2 * (n) + 1, UINT32_MAX, 0 }
/* clang-format on */

typedef struct {
    uint16_t call;
    uint16_t error; /* 0 lets the call through */
    SeccompTest tests[3];
} SeccompRule;

typedef struct {
    uint16_t operation;
    uint8_t skip_if_true, skip_if_false;
    uint32_t operand;
} BpfInstruction;

enum { BPF_MAX_INSTRUCTIONS = 4096 }; /* the kernel's limit */

typedef struct {
    BpfInstruction code[BPF_MAX_INSTRUCTIONS];
    size_t len; /* goes on counting past the limit */
} SeccompFilter;

/* Whether the kernel takes filters at all. */
bool seccomp_is_available(Error *err);
void seccomp_begin(SeccompFilter *filter);
void seccomp_add(SeccompFilter *filter, SeccompRule rule);
/* On every thread. no_new_privs must be set. Gives 0, or minus the errno. */
long seccomp_install(SeccompFilter *filter);

#endif
