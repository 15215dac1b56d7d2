#include "int/audit/canonical.h"

#include "rt/format.h"
#include "rt/sort.h"
#include "rt/str.h"

#define EXACT_LIMIT (INT64_C(1) << 53)

typedef struct {
    Sha256 hash;
    Arena *mem;
    Error *err;
} Hasher;

/* A string is no longer quoted than it was in the text, and a buffer doubles. A member takes five
 * bytes of text, and its copy for sorting under eight times that. */
size_t canonical_bound(size_t text_len)
{
    return 10 * text_len + (size_t)JSON_MAX_DEPTH * ARENA_BLOCK_OVERHEAD + 4 * KIB;
}

static void put(Hasher *h, const char *text)
{
    sha256_update(&h->hash, text, str_from_c(text).len);
}

static bool no_room(const Hasher *h)
{
    return fail(h->err, "not enough memory to hash the receipt");
}

static bool put_string(Hasher *h, Str text)
{
    size_t mark = arena_mark(h->mem);
    Buffer quoted = buffer_make(h->mem, SIZE_MAX);
    json_quote(&quoted, text);
    sha256_update(&h->hash, quoted.ptr, quoted.len);
    arena_rewind(h->mem, mark);
    return !quoted.overflow || no_room(h);
}

static bool put_number(Hasher *h, const Json *value)
{
    int64_t number = 0;
    if (!json_to_i64(value, &number) || number <= -EXACT_LIMIT || number >= EXACT_LIMIT)
        return fail(h->err, "the number %.*s is not an integer below 2^53",
                    STR_ARG(json_text(value)));
    char text[24];
    format_text(text, sizeof text, "%lld", (long long)number);
    put(h, text);
    return true;
}

static int compare_keys(const void *a, const void *b, void *context)
{
    (void)context;
    return str_compare(((const JsonMember *)a)->key, ((const JsonMember *)b)->key);
}

static bool put_value(Hasher *h, const Json *value);

static bool put_object(Hasher *h, const Json *object, const char *left_out)
{
    size_t mark = arena_mark(h->mem), count = 0;
    JsonMember *members = ARENA_ARRAY(h->mem, JsonMember, object->count);
    if (!members)
        return no_room(h);
    for (size_t i = 0; i < object->count; i++)
        if (!left_out || !str_equal_c(object->members[i].key, left_out))
            members[count++] = object->members[i];
    sort(members, count, sizeof *members, compare_keys, NULL);
    bool ok = true;
    put(h, "{");
    for (size_t i = 0; ok && i < count; i++) {
        put(h, i ? "," : "");
        ok = put_string(h, members[i].key);
        put(h, ":");
        ok = ok && put_value(h, &members[i].value);
    }
    put(h, "}");
    arena_rewind(h->mem, mark);
    return ok;
}

static bool put_array(Hasher *h, const Json *array)
{
    put(h, "[");
    for (size_t i = 0; i < array->count; i++) {
        put(h, i ? "," : "");
        if (!put_value(h, &array->items[i]))
            return false;
    }
    put(h, "]");
    return true;
}

static bool put_value(Hasher *h, const Json *value)
{
    switch ((JsonType)value->type) {
    case JSON_NUMBER:
        return put_number(h, value);
    case JSON_STRING:
        return put_string(h, json_text(value));
    case JSON_ARRAY:
        return put_array(h, value);
    case JSON_OBJECT:
        return put_object(h, value, NULL);
    case JSON_BOOL:
        put(h, value->boolean ? "true" : "false");
        break;
    case JSON_NULL:
        put(h, "null");
        break;
    }
    return true;
}

bool canonical_hash(const Json *object, const char *left_out, Arena *mem,
                    uint8_t hash[SHA256_BYTES], Error *err)
{
    ASSERT(json_is(object, JSON_OBJECT));
    Hasher h = { .mem = mem, .err = err };
    sha256_init(&h.hash);
    if (!put_object(&h, object, left_out))
        return false;
    sha256_final(&h.hash, hash);
    return true;
}
