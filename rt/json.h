/* JSON (RFC 8259): a strict parser, the tree it builds, and a writer. */
#ifndef RT_JSON_H
#define RT_JSON_H

#include "rt/base.h"
#include "rt/buffer.h"

enum { JSON_MAX_DEPTH = 64 }; /* arrays and objects open at once */

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonType;

typedef struct Json Json;
typedef struct JsonMember JsonMember;

/* A zeroed Json is null. */
struct Json {
    uint8_t type;      /* a JsonType */
    uint8_t room_log2; /* the builders' own: 0, or there is room for 2^room_log2 children */
    bool boolean;
    uint32_t count; /* items of an array, members of an object, bytes of a string or number */
    union {
        const uint8_t *bytes; /* read it with json_text */
        Json *items;
        JsonMember *members; /* in source order; no two have the same key */
    };
};

struct JsonMember {
    Str key;
    Json value;
};

/* Parses one value, with white space around it and perhaps a byte order mark before it.
 * Input:   untrusted, under 4 GiB. Strings must be UTF-8, and escaped surrogates must pair up.
 *          A repeated key keeps its first place and its last value, as in Python.
 * Memory:  the tree lives in mem and points into text, so text must outlive it. It takes at most
 *          json_parse_bound(text.len) bytes; ordinary files take a few times their own size.
 * Failure: *out is untouched. Unless the cause is size or memory, the message begins "invalid JSON"
 *          and gives the line and the column. */
MUST_USE bool json_parse(Str text, Arena *mem, Json *out, Error *err);
/* The same, but a repeated key is an error. */
MUST_USE bool json_parse_unique(Str text, Arena *mem, Json *out, Error *err);
size_t json_parse_bound(size_t text_len);

/* Reading. Each of these takes NULL, meaning an absent value, so that calls can be chained. */

/* The member or item; NULL if it is absent or the container has another type. Linear in count. */
const Json *json_get(const Json *object, const char *key);
const Json *json_get_str(const Json *object, Str key);
const Json *json_at(const Json *array, size_t index);
/* Items of an array or members of an object; otherwise 0. */
size_t json_count(const Json *value);
bool json_is(const Json *value, JsonType type);
/* True unless the value is absent or null. */
bool json_present(const Json *value);
/* A string's decoded bytes (NUL may be among them) or a number's source text; otherwise empty. */
Str json_text(const Json *value);
/* True if the value is a string equal to text. */
bool json_equals(const Json *value, const char *text);
/* For messages: "nothing", "null", "a boolean", "a number", "a string", "an array", "an object". */
const char *json_type_name(const Json *value);

/* Each returns false, leaving *out alone, if the value has another type or does not fit.
 * Numbers are read as rt/decimal.h reads them. */
MUST_USE bool json_to_bool(const Json *value, bool *out);
MUST_USE bool json_to_str(const Json *value, Str *out);
MUST_USE bool json_to_i64(const Json *value, int64_t *out);
MUST_USE bool json_to_u64(const Json *value, uint64_t *out);

/* Building. Text and keys are borrowed, and under 4 GiB. */

Json json_make_bool(bool value);
Json json_make_string(Str text);
Json json_make_number(Str text); /* text must be a JSON number */
Json json_make_array(void);
Json json_make_object(void);
/* Each returns false if mem is full. Either may move the container's children. Neither changes
 * a parsed tree through a copy of one of its nodes: the children are copied first. */
MUST_USE bool json_push(Json *array, Json item, Arena *mem);
MUST_USE bool json_set(Json *object, Str key, Json value, Arena *mem); /* adds or replaces */

/* Writing: compact, with commas and colons put in for the caller. Start with {.out = &buffer}.
 * Running out of room is recorded in the buffer. */
typedef struct {
    Buffer *out;
    bool after_value;
} JsonWriter;

void json_begin_object(JsonWriter *w);
void json_end_object(JsonWriter *w);
void json_begin_array(JsonWriter *w);
void json_end_array(JsonWriter *w);
void json_write_key(JsonWriter *w, const char *key);
void json_write_key_str(JsonWriter *w, Str key);
void json_write_null(JsonWriter *w);
void json_write_bool(JsonWriter *w, bool value);
void json_write_i64(JsonWriter *w, int64_t value);
void json_write_u64(JsonWriter *w, uint64_t value);
/* value / 2^fraction_bits, with that many decimals. */
void json_write_fixed(JsonWriter *w, int64_t value, unsigned fraction_bits, unsigned decimals);
void json_write_string(JsonWriter *w, Str text);
void json_write_cstr(JsonWriter *w, const char *text);
void json_write_raw(JsonWriter *w, Str json); /* one value that is JSON already */
void json_write_tree(JsonWriter *w, const Json *value);

/* Appends text as a quoted string. The result is always valid UTF-8: each ill-formed sequence
 * becomes U+FFFD. */
void json_quote(Buffer *out, Str text);

#endif
