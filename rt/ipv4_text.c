#include "rt/ipv4_text.h"

#include "rt/str.h"

bool ipv4_parse(Str text, uint8_t out[IPV4_BYTES])
{
    for (size_t i = 0; i < IPV4_BYTES; i++) {
        Str part = i + 1 < IPV4_BYTES ? str_take_until(&text, '.') : text;
        uint64_t value;
        /* Other programs read a leading zero as octal. */
        if (!str_parse_u64(part, &value) || value > UINT8_MAX ||
            (part.len > 1 && part.ptr[0] == '0'))
            return false;
        out[i] = (uint8_t)value;
    }
    return true;
}
