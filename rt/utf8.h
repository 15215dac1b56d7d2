/* UTF-8 as Unicode defines it: no overlong forms, no surrogates, nothing above U+10FFFF. */
#ifndef RT_UTF8_H
#define RT_UTF8_H

#include "rt/base.h"

enum { UTF8_MAX_BYTES = 4, UTF8_REPLACEMENT = 0xFFFD };

typedef enum {
    UTF8_OK,
    UTF8_INVALID,
    UTF8_INCOMPLETE, /* the input ends inside a character that more bytes could complete */
} Utf8Status;

typedef struct {
    uint32_t code; /* UTF8_REPLACEMENT unless the status is UTF8_OK */
    uint32_t len;  /* 1 to 4; of a bad sequence, its maximal subpart, as Python replaces it */
    Utf8Status status;
} Utf8Char;

/* The first character of s, which is not empty. */
Utf8Char utf8_decode(Str s);

/* Returns the bytes written. A surrogate or a code above U+10FFFF is written as U+FFFD. */
size_t utf8_encode(uint32_t code, uint8_t out[UTF8_MAX_BYTES]);

/* The length of the longest prefix made of whole, valid characters. */
size_t utf8_valid_prefix(Str s);
bool utf8_is_valid(Str s);

/* The number of characters, a bad sequence counting as one. */
size_t utf8_count(Str s);

#endif
