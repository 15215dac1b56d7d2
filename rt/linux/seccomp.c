#include "rt/linux/seccomp.h"

enum { BPF_LOAD = 0x20, BPF_AND = 0x54, BPF_EQUAL = 0x15, BPF_AT_LEAST = 0x35, BPF_RETURN = 0x06 };
/* Offsets in struct seccomp_data. */
enum { DATA_CALL = 0, DATA_ARCHITECTURE = 4, DATA_ARGUMENTS = 16 };
enum { VERDICT_ERRNO = 0x50000, VERDICT_ALLOW = 0x7fff0000 };
enum { PR_SET_SECCOMP = 22, MODE_FILTER = 2, SET_MODE_FILTER = 1 };
enum { FLAG_ALL_THREADS = 1, FLAG_KEEP_SPECULATION = 4 };
enum { EFAULT = 14, ESRCH = 3, X32_CALLS = 0x40000000 };

#define AUDIT_64_BIT_LITTLE_ENDIAN 0xc0000000u

bool seccomp_is_available(Error *err)
{
    /* Only a kernel that has filters gets as far as reading the null one. */
    long result = LINUX_CALL(SYS_PRCTL, PR_SET_SECCOMP, MODE_FILTER, NULL);
    return result == -EFAULT || linux_fail(err, "use", "seccomp filters on this kernel", result);
}

static void emit(SeccompFilter *filter, uint16_t operation, uint32_t operand, size_t skip_if_true,
                 size_t skip_if_false)
{
    if (filter->len < BPF_MAX_INSTRUCTIONS)
        filter->code[filter->len] =
            (BpfInstruction){ operation, (uint8_t)skip_if_true, (uint8_t)skip_if_false, operand };
    filter->len++;
}

/* x86-64 also takes i386 and x32 calls, whose numbers and arguments mean other things. */
void seccomp_begin(SeccompFilter *filter)
{
    filter->len = 0;
    emit(filter, BPF_LOAD, DATA_ARCHITECTURE, 0, 0);
    emit(filter, BPF_EQUAL, AUDIT_64_BIT_LITTLE_ENDIAN | LINUX_ELF_MACHINE, 0, 2);
    emit(filter, BPF_LOAD, DATA_CALL, 0, 0);
    emit(filter, BPF_AT_LEAST, X32_CALLS, 0, 1);
    emit(filter, BPF_RETURN, VERDICT_ERRNO | LINUX_EPERM, 0, 0);
}

void seccomp_add(SeccompFilter *filter, SeccompRule rule)
{
    size_t count = 0;
    while (count < COUNT_OF(rule.tests) && rule.tests[count].mask)
        count++;
    /* A failed comparison skips the tests that remain, of three instructions each, and the verdict.
     */
    emit(filter, BPF_LOAD, DATA_CALL, 0, 0);
    emit(filter, BPF_EQUAL, rule.call, 0, 3 * count + 1);
    for (size_t i = 0; i < count; i++) {
        emit(filter, BPF_LOAD, DATA_ARGUMENTS + 4 * rule.tests[i].word, 0, 0);
        emit(filter, BPF_AND, rule.tests[i].mask, 0, 0);
        emit(filter, BPF_EQUAL, rule.tests[i].value, 0, 3 * (count - 1 - i) + 1);
    }
    emit(filter, BPF_RETURN, rule.error ? VERDICT_ERRNO | rule.error : VERDICT_ALLOW, 0, 0);
}

long seccomp_install(SeccompFilter *filter)
{
    emit(filter, BPF_RETURN, VERDICT_ERRNO | LINUX_EPERM, 0, 0);
    if (filter->len > BPF_MAX_INSTRUCTIONS)
        return -LINUX_EINVAL;
    struct {
        uint16_t len;
        const BpfInstruction *code;
    } program = { (uint16_t)filter->len, filter->code };

    /* Linux 4.17 to 5.15 otherwise slow a filtered process down to guard it from code that it runs
     * itself, and we run none. Older ones do not know the flag. */
    long result = LINUX_CALL(SYS_SECCOMP, SET_MODE_FILTER, FLAG_ALL_THREADS | FLAG_KEEP_SPECULATION,
                             &program);
    if (result == -LINUX_EINVAL)
        result = LINUX_CALL(SYS_SECCOMP, SET_MODE_FILTER, FLAG_ALL_THREADS, &program);
    /* Before 3.17 a filter reaches only this thread and those that it starts. */
    if (result == -LINUX_ENOSYS && !linux_threads_started())
        result = LINUX_CALL(SYS_PRCTL, PR_SET_SECCOMP, MODE_FILTER, &program);
    return result > 0 ? -ESRCH : result; /* the id of a thread that could not be given it */
}
