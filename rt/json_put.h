/* Shorthand for writing one member of a JSON object. */
#ifndef RT_JSON_PUT_H
#define RT_JSON_PUT_H

#include "rt/format.h"
#include "rt/json.h"
#include "rt/sha256.h"

/* NULL is written as null. */
static inline void put_text(JsonWriter *w, const char *key, const char *text)
{
    json_write_key(w, key);
    if (text)
        json_write_cstr(w, text);
    else
        json_write_null(w);
}

static inline void put_str(JsonWriter *w, const char *key, Str text)
{
    json_write_key(w, key);
    json_write_string(w, text);
}

static inline void put_count(JsonWriter *w, const char *key, uint64_t count)
{
    json_write_key(w, key);
    json_write_u64(w, count);
}

static inline void put_signed(JsonWriter *w, const char *key, int64_t value)
{
    json_write_key(w, key);
    json_write_i64(w, value);
}

static inline void open_object(JsonWriter *w, const char *key)
{
    json_write_key(w, key);
    json_begin_object(w);
}

static inline void open_array(JsonWriter *w, const char *key)
{
    json_write_key(w, key);
    json_begin_array(w);
}

static inline void put_bool(JsonWriter *w, const char *key, bool value)
{
    json_write_key(w, key);
    json_write_bool(w, value);
}

static inline void put_sha256(JsonWriter *w, const char *key, const uint8_t digest[SHA256_BYTES])
{
    char hex[SHA256_HEX_SIZE];
    format_hex(hex, digest, SHA256_BYTES);
    put_text(w, key, hex);
}

static inline void write_ids(JsonWriter *w, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_write_i64(w, ids[i]);
}

#endif
