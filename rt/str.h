/* Counted strings. Nothing here knows a locale; case means ASCII case. */
#ifndef RT_STR_H
#define RT_STR_H

#include "rt/arena.h"
#include "rt/base.h"

#define STR_NOT_FOUND SIZE_MAX

static inline Str str_make(const void *ptr, size_t len)
{
    return (Str){ ptr, len };
}

/* NULL gives the empty string. */
Str str_from_c(const char *text);

/* A terminated copy, or NULL if it does not fit or s holds a zero byte. */
MUST_USE char *str_to_c(Arena *mem, Str s);
MUST_USE bool str_copy(Arena *mem, Str s, Str *out);

bool str_equal(Str a, Str b);
bool str_equal_c(Str a, const char *b);
bool str_equal_nocase(Str a, Str b);
bool str_is_among(Str s, const Str *list, size_t count);
/* Negative, zero or positive, by unsigned bytes; a prefix sorts first. */
int str_compare(Str a, Str b);
bool str_starts_with(Str s, Str prefix);
bool str_ends_with(Str s, Str suffix);

/* 0 beyond the end. */
static inline uint8_t str_byte_at(Str text, size_t at)
{
    return at < text.len ? text.ptr[at] : 0;
}

/* Bytes [begin, end), and bytes from begin on. The bounds are asserted. */
Str str_slice(Str s, size_t begin, size_t end);
Str str_skip(Str s, size_t begin);
/* Without leading and trailing ASCII white space. */
Str str_trim(Str s);

/* Each returns an offset or STR_NOT_FOUND. An empty needle is found at 0. */
size_t str_find(Str s, Str needle);
size_t str_find_byte(Str s, uint8_t byte);
size_t str_find_last_byte(Str s, uint8_t byte);

/* Each takes from the front of *in, or returns false and takes nothing. */
MUST_USE bool str_take(Str *in, uint64_t len, Str *out);
MUST_USE bool str_take_prefix(Str *in, Str prefix);
MUST_USE bool str_take_u8(Str *in, uint8_t *out);
MUST_USE bool str_take_u32le(Str *in, uint32_t *out);
MUST_USE bool str_take_u64le(Str *in, uint64_t *out);

/* Takes and returns what precedes the first separator, which is dropped; all of *in if none. */
Str str_take_until(Str *in, uint8_t separator);

/* The whole of s as a number: digits only, after a '-' for the signed form; no spaces, '+' or
 * "0x". False on anything else, on overflow and on the empty string. */
MUST_USE bool str_parse_u64(Str s, uint64_t *out);
MUST_USE bool str_parse_i64(Str s, int64_t *out);
MUST_USE bool str_parse_hex(Str s, uint64_t *out);
/* Exactly two hexadecimal digits for each of the bytes. */
MUST_USE bool str_parse_hex_bytes(Str s, uint8_t *bytes, size_t count);

static inline bool ascii_is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_space(uint8_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* 0 to 15, or -1. */
int hex_digit_value(uint8_t c);

/* 64-bit FNV-1a, for hash tables. */
uint64_t str_hash(Str s);

#endif
