#include "int/audit/difference.h"

#include "rt/format.h"
#include "rt/str.h"

enum { PATH_BYTES = 72, SHOWN_BYTES = 64 };

typedef struct {
    char text[SHOWN_BYTES + 8];
} Shown;

/* A string is shown from that byte on. */
static Shown show(const Json *value, size_t from)
{
    Shown shown;
    Str text = json_text(value);
    text = str_slice(text, from, MIN(text.len, from + SHOWN_BYTES));
    if (json_is(value, JSON_STRING))
        format_text(shown.text, sizeof shown.text, "\"%.*s\"", STR_ARG(text));
    else if (json_is(value, JSON_NUMBER))
        format_text(shown.text, sizeof shown.text, "%.*s", STR_ARG(text));
    else if (json_is(value, JSON_BOOL))
        format_text(shown.text, sizeof shown.text, "%s", value->boolean ? "true" : "false");
    else
        format_text(shown.text, sizeof shown.text, "%s", json_type_name(value));
    return shown;
}

static bool differ(const char *name, const Json *claimed, const Json *replayed, Error *why)
{
    return fail(why, "%s is %s, but the replay gives %s", name,
                claimed ? show(claimed, 0).text : "missing", show(replayed, 0).text);
}

static bool check_strings(const char *name, const Json *claimed, const Json *replayed, Error *why)
{
    Str a = json_text(claimed), b = json_text(replayed);
    if (str_equal(a, b))
        return true;
    if (MAX(a.len, b.len) <= SHOWN_BYTES)
        return differ(name, claimed, replayed, why);
    size_t same = 0;
    while (same < MIN(a.len, b.len) && a.ptr[same] == b.ptr[same])
        same++;
    return fail(why, "%s, from byte %zu, is %s, but the replay gives %s", name, same,
                show(claimed, same).text, show(replayed, same).text);
}

static bool check_member(const char *name, Str key, const Json *claimed, const Json *replayed,
                         Error *why)
{
    char path[PATH_BYTES];
    format_text(path, sizeof path, "%s.%.*s", name, STR_ARG(key));
    return json_check_same(path, json_get_str(claimed, key), json_get_str(replayed, key), why);
}

static bool check_objects(const char *name, const Json *claimed, const Json *replayed, Error *why)
{
    for (size_t i = 0; i < replayed->count; i++)
        if (!check_member(name, replayed->members[i].key, claimed, replayed, why))
            return false;
    for (size_t i = 0; i < claimed->count; i++)
        if (!json_get_str(replayed, claimed->members[i].key))
            return check_member(name, claimed->members[i].key, claimed, replayed, why);
    return true;
}

static bool check_arrays(const char *name, const Json *claimed, const Json *replayed, Error *why)
{
    for (size_t i = 0; i < MAX(claimed->count, replayed->count); i++) {
        char path[PATH_BYTES];
        format_text(path, sizeof path, "%s[%zu]", name, i);
        if (!json_check_same(path, json_at(claimed, i), json_at(replayed, i), why))
            return false;
    }
    return true;
}

bool json_check_same(const char *name, const Json *claimed, const Json *replayed, Error *why)
{
    if (!claimed || !replayed || claimed->type != replayed->type)
        return claimed == replayed || differ(name, claimed, replayed, why);
    int64_t a, b;
    switch ((JsonType)claimed->type) {
    case JSON_OBJECT:
        return check_objects(name, claimed, replayed, why);
    case JSON_ARRAY:
        return check_arrays(name, claimed, replayed, why);
    case JSON_STRING:
        return check_strings(name, claimed, replayed, why);
    case JSON_NUMBER:
        return (json_to_i64(claimed, &a) && json_to_i64(replayed, &b) && a == b) ||
               differ(name, claimed, replayed, why);
    case JSON_BOOL:
    case JSON_NULL:
        break;
    }
    return claimed->boolean == replayed->boolean || differ(name, claimed, replayed, why);
}
