/* The input is two traces, with a zero byte between them. */
#include "int/audit/trace_diff.h"
#include "rt/str.h"

static Verdict diff(Str a, Str b)
{
    char storage[32768];
    Buffer report = buffer_fixed(storage, sizeof storage);
    Error why;
    Verdict verdict = trace_diff((TraceText){ "a", a }, (TraceText){ "b", b }, &report, &why);
    ASSERT(!report.overflow);
    return verdict;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Str second = str_make(data, size), first = str_take_until(&second, 0);
    ASSERT(diff(first, first) != VERDICT_MISMATCH);
    ASSERT(diff(first, second) == diff(second, first));
    return 0;
}
