#include "rt/str.h"

Str str_from_c(const char *text)
{
    size_t len = 0;
    while (text && text[len])
        len++;
    return str_make(text, len);
}

char *str_to_c(Arena *mem, Str s)
{
    if (str_find_byte(s, 0) != STR_NOT_FOUND)
        return NULL;
    char *text = arena_array(mem, s.len + 1, 1);
    if (text)
        copy_bytes(text, s.ptr, s.len);
    return text;
}

bool str_copy(Arena *mem, Str s, Str *out)
{
    uint8_t *bytes = arena_array(mem, s.len, 1);
    if (!bytes)
        return false;
    copy_bytes(bytes, s.ptr, s.len);
    *out = str_make(bytes, s.len);
    return true;
}

bool str_equal(Str a, Str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool str_equal_c(Str a, const char *b)
{
    return str_equal(a, str_from_c(b));
}

static uint8_t to_lower(uint8_t c)
{
    return c >= 'A' && c <= 'Z' ? (uint8_t)(c - 'A' + 'a') : c;
}

bool str_equal_nocase(Str a, Str b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (to_lower(a.ptr[i]) != to_lower(b.ptr[i]))
            return false;
    return true;
}

bool str_is_among(Str s, const Str *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (str_equal(s, list[i]))
            return true;
    return false;
}

int str_compare(Str a, Str b)
{
    size_t shared = MIN(a.len, b.len);
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool str_starts_with(Str s, Str prefix)
{
    return prefix.len <= s.len && str_equal(str_slice(s, 0, prefix.len), prefix);
}

bool str_ends_with(Str s, Str suffix)
{
    return suffix.len <= s.len && str_equal(str_skip(s, s.len - suffix.len), suffix);
}

Str str_slice(Str s, size_t begin, size_t end)
{
    ASSERT(begin <= end && end <= s.len);
    return str_make(begin ? s.ptr + begin : s.ptr, end - begin); /* NULL + 0 is undefined */
}

Str str_skip(Str s, size_t begin)
{
    return str_slice(s, begin, s.len);
}

Str str_trim(Str s)
{
    size_t begin = 0, end = s.len;
    while (begin < end && ascii_is_space(s.ptr[begin]))
        begin++;
    while (begin < end && ascii_is_space(s.ptr[end - 1]))
        end--;
    return str_slice(s, begin, end);
}

/* Rabin-Karp, so that a needle such as "aaa...b" in a client's text costs linear time. */
size_t str_find(Str s, Str needle)
{
    const uint64_t multiplier = 0x100000001B3;
    if (needle.len > s.len)
        return STR_NOT_FOUND;
    uint64_t wanted = 0, window = 0, leaving_weight = 1;
    for (size_t i = 0; i < needle.len; i++) {
        wanted = wanted * multiplier + needle.ptr[i];
        window = window * multiplier + s.ptr[i];
        leaving_weight *= multiplier;
    }
    for (size_t at = 0;; at++) {
        if (window == wanted && str_starts_with(str_skip(s, at), needle))
            return at;
        if (at + needle.len == s.len)
            return STR_NOT_FOUND;
        window = window * multiplier + s.ptr[at + needle.len] - leaving_weight * s.ptr[at];
    }
}

size_t str_find_byte(Str s, uint8_t byte)
{
    for (size_t i = 0; i < s.len; i++)
        if (s.ptr[i] == byte)
            return i;
    return STR_NOT_FOUND;
}

size_t str_find_last_byte(Str s, uint8_t byte)
{
    for (size_t i = s.len; i-- > 0;)
        if (s.ptr[i] == byte)
            return i;
    return STR_NOT_FOUND;
}

bool str_take(Str *in, uint64_t len, Str *out)
{
    if (len > in->len)
        return false;
    Str taken = str_slice(*in, 0, len);
    *in = str_skip(*in, len);
    *out = taken;
    return true;
}

bool str_take_prefix(Str *in, Str prefix)
{
    if (!str_starts_with(*in, prefix))
        return false;
    *in = str_skip(*in, prefix.len);
    return true;
}

/* Every target is little-endian, so a number is its bytes. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a little-endian target is required");

static inline bool take_number(Str *in, void *out, size_t size)
{
    Str bytes;
    if (!str_take(in, size, &bytes))
        return false;
    memcpy(out, bytes.ptr, size);
    return true;
}

bool str_take_u8(Str *in, uint8_t *out)
{
    return take_number(in, out, sizeof *out);
}

bool str_take_u32le(Str *in, uint32_t *out)
{
    return take_number(in, out, sizeof *out);
}

bool str_take_u64le(Str *in, uint64_t *out)
{
    return take_number(in, out, sizeof *out);
}

Str str_take_until(Str *in, uint8_t separator)
{
    size_t end = str_find_byte(*in, separator);
    Str taken = str_slice(*in, 0, MIN(end, in->len));
    *in = str_skip(*in, end == STR_NOT_FOUND ? in->len : end + 1);
    return taken;
}

int hex_digit_value(uint8_t c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    c = to_lower(c);
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool parse_digits(Str s, int base, uint64_t *out)
{
    uint64_t value = 0;
    if (s.len == 0)
        return false;
    for (size_t i = 0; i < s.len; i++) {
        int digit = hex_digit_value(s.ptr[i]);
        if (digit < 0 || digit >= base || __builtin_mul_overflow(value, (uint64_t)base, &value) ||
            __builtin_add_overflow(value, (uint64_t)digit, &value))
            return false;
    }
    *out = value;
    return true;
}

bool str_parse_u64(Str s, uint64_t *out)
{
    return parse_digits(s, 10, out);
}

bool str_parse_hex(Str s, uint64_t *out)
{
    return parse_digits(s, 16, out);
}

bool str_parse_i64(Str s, int64_t *out)
{
    bool negative = str_take_prefix(&s, STR("-"));
    uint64_t magnitude;
    if (!str_parse_u64(s, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool str_parse_hex_bytes(Str s, uint8_t *bytes, size_t count)
{
    if (s.len != 2 * count)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t byte;
        if (!str_parse_hex(str_slice(s, 2 * i, 2 * i + 2), &byte))
            return false;
        bytes[i] = (uint8_t)byte;
    }
    return true;
}

uint64_t str_hash(Str s)
{
    uint64_t hash = 0xCBF29CE484222325;
    for (size_t i = 0; i < s.len; i++)
        hash = (hash ^ s.ptr[i]) * 0x100000001B3;
    return hash;
}
