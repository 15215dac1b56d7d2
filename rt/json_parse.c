#include "rt/json.h"

#include "rt/sort.h"
#include "rt/str.h"
#include "rt/utf8.h"

typedef struct {
    Str text;
    size_t at;
    Arena *mem;
    Error *err;
    bool unique_keys;
    /* The children of the open containers, keys as strings. A container that closes moves its own
     * to a block of exactly their size. */
    Json *pending;
    size_t pending_count, pending_room;
} Parser;

enum { END = -1 };

static int peek(const Parser *p)
{
    return p->at < p->text.len ? p->text.ptr[p->at] : END;
}

static bool take(Parser *p, int c)
{
    if (peek(p) != c)
        return false;
    p->at++;
    return true;
}

static void skip_space(Parser *p)
{
    for (int c = peek(p); c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = peek(p))
        p->at++;
}

static bool refuse(const Parser *p, const char *cause)
{
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < p->at; i++) {
        if (p->text.ptr[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    size_t column = utf8_count(str_slice(p->text, line_start, p->at)) + 1;
    return fail(p->err, "invalid JSON at line %zu, column %zu: %s%s", line, column, cause,
                peek(p) == END ? ", but the text ends" : "");
}

static bool no_room(const Parser *p)
{
    return fail(p->err, "not enough memory to parse %zu bytes of JSON", p->text.len);
}

static bool take_digits(Parser *p)
{
    size_t first = p->at;
    while (peek(p) >= '0' && peek(p) <= '9')
        p->at++;
    return p->at > first || refuse(p, "expected a digit");
}

static bool parse_number(Parser *p, Json *out)
{
    size_t first = p->at;
    take(p, '-');
    if (!take(p, '0') && !take_digits(p))
        return false;
    if (peek(p) >= '0' && peek(p) <= '9')
        return refuse(p, "a number has a leading zero");
    if (take(p, '.') && !take_digits(p))
        return false;
    if (take(p, 'e') || take(p, 'E')) {
        if (!take(p, '+'))
            take(p, '-');
        if (!take_digits(p))
            return false;
    }
    *out = json_make_number(str_slice(p->text, first, p->at));
    return true;
}

static bool take_code_unit(Parser *p, uint32_t *unit)
{
    uint64_t value;
    if (p->text.len - p->at < 4 || !str_parse_hex(str_slice(p->text, p->at, p->at + 4), &value))
        return refuse(p, "expected four hexadecimal digits after \\u");
    p->at += 4;
    *unit = (uint32_t)value;
    return true;
}

/* Reads what follows a backslash. */
static bool take_escape(Parser *p, uint32_t *code)
{
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; names[i]; i++) {
        if (take(p, names[i])) {
            *code = (uint8_t)meanings[i];
            return true;
        }
    }
    size_t backslash = p->at - 1;
    if (!take(p, 'u'))
        return refuse(p, "expected one of \" \\ / b f n r t u after a backslash");
    if (!take_code_unit(p, code))
        return false;
    if (*code < 0xD800 || *code > 0xDFFF)
        return true;
    uint32_t low = 0;
    if (*code < 0xDC00 && take(p, '\\') && take(p, 'u') && !take_code_unit(p, &low))
        return false;
    if (low < 0xDC00 || low > 0xDFFF) {
        p->at = backslash;
        return refuse(p, "an escaped surrogate lacks the other half of its pair");
    }
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

/* Checks a string up to and with its closing quote, and measures it. Decodes it into `to`, unless
 * that is NULL. */
static bool scan_string(Parser *p, uint8_t *to, size_t *len)
{
    *len = 0;
    while (!take(p, '"')) {
        int c = peek(p);
        uint8_t bytes[UTF8_MAX_BYTES] = { (uint8_t)c };
        size_t count = 1;
        if (c == END)
            return refuse(p, "expected a closing quote");
        if (c < ' ')
            return refuse(p, "a control character in a string must be escaped");
        if (take(p, '\\')) {
            uint32_t code = 0;
            if (!take_escape(p, &code))
                return false;
            count = utf8_encode(code, bytes);
        } else if (c < 0x80) {
            p->at++;
        } else {
            Utf8Char next = utf8_decode(str_skip(p->text, p->at));
            if (next.status != UTF8_OK)
                return refuse(p, "a string is not valid UTF-8");
            count = utf8_encode(next.code, bytes);
            p->at += count;
        }
        if (to)
            memcpy(to + *len, bytes, count);
        *len += count;
    }
    return true;
}

/* The opening quote has been taken. */
static bool parse_string(Parser *p, Json *out)
{
    size_t first = p->at, len;
    if (!scan_string(p, NULL, &len))
        return false;
    *out = json_make_string(str_make(p->text.ptr + first, len));
    /* Every escape is longer than what it stands for, so an equal length means there is none. */
    if (len == p->at - 1 - first)
        return true;
    uint8_t *decoded = ARENA_ARRAY(p->mem, uint8_t, len);
    if (!decoded)
        return no_room(p);
    out->bytes = decoded;
    p->at = first;
    return scan_string(p, decoded, &len);
}

static bool add_pending(Parser *p, Json value)
{
    if (p->pending_count == p->pending_room) {
        size_t room = MAX(2 * p->pending_room, 16);
        p->pending = arena_grow(p->mem, p->pending, p->pending_room, room, sizeof(Json));
        if (!p->pending)
            return no_room(p);
        p->pending_room = room;
    }
    p->pending[p->pending_count++] = value;
    return true;
}

static int compare_members(const void *a, const void *b, void *context)
{
    const JsonMember *members = context;
    uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    int order = str_compare(members[i].key, members[j].key);
    return order ? order : (i > j) - (i < j);
}

/* Sorts rather than hashes, so that no choice of keys can make it slow. */
static bool merge_repeated_keys(Parser *p, Json *object)
{
    JsonMember *members = object->members;
    size_t mark = arena_mark(p->mem);
    uint32_t *order = ARENA_ARRAY(p->mem, uint32_t, object->count);
    if (!order)
        return no_room(p);
    for (uint32_t i = 0; i < object->count; i++)
        order[i] = i;
    sort(order, object->count, sizeof *order, compare_members, members);
    JsonMember *first = &members[order[0]];
    for (uint32_t i = 1; i < object->count; i++) {
        JsonMember *member = &members[order[i]];
        if (str_equal(member->key, first->key)) {
            if (p->unique_keys)
                return fail(p->err, "an object repeats the key '%.*s'", STR_ARG(member->key));
            first->value = member->value;
            member->key.ptr = NULL;
        } else {
            first = member;
        }
    }
    arena_rewind(p->mem, mark);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < object->count; i++)
        if (members[i].key.ptr)
            members[kept++] = members[i];
    object->count = kept;
    return true;
}

static bool close_container(Parser *p, size_t base, Json *out)
{
    const Json *children = p->pending + base;
    size_t count = p->pending_count - base;
    p->pending_count = base;
    if (out->type == JSON_ARRAY) {
        out->count = (uint32_t)count;
        out->items = ARENA_ARRAY(p->mem, Json, count);
        if (!out->items)
            return no_room(p);
        memcpy(out->items, children, count * sizeof(Json));
        return true;
    }
    out->count = (uint32_t)(count / 2);
    out->members = ARENA_ARRAY(p->mem, JsonMember, out->count);
    if (!out->members)
        return no_room(p);
    for (size_t i = 0; i < out->count; i++)
        out->members[i] = (JsonMember){ json_text(&children[2 * i]), children[2 * i + 1] };
    return merge_repeated_keys(p, out);
}

static bool parse_key(Parser *p)
{
    Json key;
    skip_space(p);
    if (!take(p, '"'))
        return refuse(p, "expected a key in double quotes");
    if (!parse_string(p, &key) || !add_pending(p, key))
        return false;
    skip_space(p);
    return take(p, ':') || refuse(p, "expected ':'");
}

static bool parse_value(Parser *p, int depth, Json *out);

static bool parse_container(Parser *p, int depth, Json *out)
{
    _Static_assert(JSON_MAX_DEPTH == 64, "the message states the limit");
    if (depth == JSON_MAX_DEPTH)
        return refuse(p, "nested more than 64 deep");
    bool is_object = p->text.ptr[p->at++] == '{';
    int closer = is_object ? '}' : ']';
    *out = is_object ? json_make_object() : json_make_array();
    skip_space(p);
    if (take(p, closer))
        return true;
    size_t base = p->pending_count;
    do {
        Json child = { 0 };
        if ((is_object && !parse_key(p)) || !parse_value(p, depth + 1, &child) ||
            !add_pending(p, child))
            return false;
        skip_space(p);
    } while (take(p, ','));
    if (!take(p, closer))
        return refuse(p, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return close_container(p, base, out);
}

static bool take_word(Parser *p, Str word)
{
    if (!str_starts_with(str_skip(p->text, p->at), word))
        return false;
    p->at += word.len;
    return true;
}

static bool parse_value(Parser *p, int depth, Json *out)
{
    skip_space(p);
    int c = peek(p);
    if (c == '{' || c == '[')
        return parse_container(p, depth, out);
    if (take(p, '"'))
        return parse_string(p, out);
    if (c == '-' || (c >= '0' && c <= '9'))
        return parse_number(p, out);
    if (take_word(p, STR("true")) || take_word(p, STR("false")))
        *out = json_make_bool(c == 't');
    else if (take_word(p, STR("null")))
        *out = (Json){ 0 };
    else
        return refuse(p, "expected a value");
    return true;
}

/* A value takes two bytes of text or more. It costs at most one block, its place in its parent,
 * four places in `pending` (which doubles, leaving old copies behind) and an index for sorting. */
size_t json_parse_bound(size_t text_len)
{
    size_t per_value = ARENA_BLOCK_OVERHEAD + 5 * sizeof(Json) + sizeof(uint32_t);
    return (text_len / 2 + 64) * per_value + text_len;
}

static bool parse_text(Str text, bool unique_keys, Arena *mem, Json *out, Error *err)
{
    if (text.len > UINT32_MAX)
        return fail(err, "JSON of %zu bytes is over the limit of 4 GiB", text.len);
    Parser p = { .text = text, .mem = mem, .err = err, .unique_keys = unique_keys };
    if (str_starts_with(text, STR("\xFF\xFE")) || str_starts_with(text, STR("\xFE\xFF")))
        return refuse(&p, "the text is UTF-16, not UTF-8");
    take_word(&p, STR("\xEF\xBB\xBF"));
    Json root = { 0 };
    if (!parse_value(&p, 0, &root))
        return false;
    skip_space(&p);
    if (peek(&p) != END)
        return refuse(&p, "there is more text after the value");
    *out = root;
    return true;
}

bool json_parse(Str text, Arena *mem, Json *out, Error *err)
{
    return parse_text(text, false, mem, out, err);
}

bool json_parse_unique(Str text, Arena *mem, Json *out, Error *err)
{
    return parse_text(text, true, mem, out, err);
}
