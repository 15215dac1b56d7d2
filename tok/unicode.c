#include "tok/unicode.h"

enum { CLASS_BITS = 4, CLASS_MASK = (1 << CLASS_BITS) - 1 };

unsigned unicode_run_class(const uint32_t *runs, size_t count, uint32_t code)
{
    size_t low = 0; /* the last run known to start at or before code */
    size_t high = count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (runs[middle] >> CLASS_BITS <= code)
            low = middle;
        else
            high = middle;
    }
    return runs[low] & CLASS_MASK;
}

CharClass unicode_class(uint32_t code)
{
    if (code < COUNT_OF(unicode_ascii_classes))
        return (CharClass)unicode_ascii_classes[code];
    return (CharClass)unicode_run_class(unicode_runs, unicode_run_count, code);
}
