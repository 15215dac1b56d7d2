#include "tok/unicode.h"

enum { CLASS_BITS = 4, CLASS_MASK = (1 << CLASS_BITS) - 1 };

CharClass unicode_class(uint32_t code)
{
    if (code < COUNT_OF(unicode_ascii_classes))
        return (CharClass)unicode_ascii_classes[code];
    size_t low = 0; /* the last run known to start at or before code */
    size_t high = unicode_run_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (unicode_runs[middle] >> CLASS_BITS <= code)
            low = middle;
        else
            high = middle;
    }
    return (CharClass)(unicode_runs[low] & CLASS_MASK);
}
