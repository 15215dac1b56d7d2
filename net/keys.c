#include "net/keys.h"

#include "rt/str.h"

/* Lines end in LF, CRLF or CR. */
static Str take_line(Str *in)
{
    size_t len = 0;
    while (len < in->len && in->ptr[len] != '\n' && in->ptr[len] != '\r')
        len++;
    Str line = str_slice(*in, 0, len);
    size_t ending = str_starts_with(str_skip(*in, len), STR("\r\n")) ? 2 : len < in->len;
    *in = str_skip(*in, len + ending);
    return line;
}

static Str without_comment(Str line)
{
    for (size_t i = 0; i < line.len; i++)
        if (line.ptr[i] == '#' && (i == 0 || ascii_is_space(line.ptr[i - 1])))
            return str_slice(line, 0, i);
    return line;
}

/* NULL if there is none. Each would make a key other than the one that its author had in mind. */
static const char *find_fault(Str key)
{
    if (key.len > MAX_KEY_BYTES)
        return "is too long to be a key";
    if (key.ptr[0] == '"' || key.ptr[0] == '\'')
        return "is in quotes; write the key without them";
    for (size_t i = 0; i < key.len; i++) {
        if (ascii_is_space(key.ptr[i]) || key.ptr[i] == ',')
            return "has a space or a comma; write one key on each line";
        if (key.ptr[i] < ' ' || key.ptr[i] >= 0x7F)
            return "has a character that is not visible ASCII";
    }
    return NULL;
}

bool keys_parse(Str text, Arena *mem, ApiKeys *out, Error *err)
{
    *out = (ApiKeys){ arena_array(mem, MAX_KEYS, SHA256_BYTES), 0 };
    if (!out->hashes)
        return fail(err, "no memory for the keys");
    for (size_t number = 1; text.len; number++) {
        Str key = str_trim(without_comment(take_line(&text)));
        if (!key.len)
            continue;
        const char *fault = find_fault(key);
        if (fault)
            return fail(err, "line %zu %s", number, fault);
        if (out->count == MAX_KEYS)
            return fail(err, "there are more than %d keys", MAX_KEYS);
        sha256(key.ptr, key.len, out->hashes[out->count++]);
    }
    return out->count || fail(err, "there is no key in it");
}

/* Hashes have one length, and every byte of every one is compared. */
static bool is_known(const ApiKeys *keys, Str offered)
{
    if (!offered.len)
        return false;
    uint8_t hash[SHA256_BYTES];
    sha256(offered.ptr, offered.len, hash);
    unsigned matches = 0;
    for (size_t k = 0; k < keys->count; k++) {
        unsigned difference = 0;
        for (size_t i = 0; i < SHA256_BYTES; i++)
            difference |= (unsigned)(hash[i] ^ keys->hashes[k][i]);
        matches |= (difference - 1) >> 8;
    }
    return matches != 0;
}

KeyVerdict keys_check(const ApiKeys *keys, const HttpRequest *request)
{
    if (!keys->count)
        return KEY_ACCEPTED;
    Str credentials = http_field(request, "Authorization"),
        plain = http_field(request, "x-api-key");
    bool is_bearer = str_equal_nocase(str_take_until(&credentials, ' '), STR("Bearer"));
    Str token = is_bearer ? str_trim(credentials) : (Str){ 0 };
    if (is_known(keys, token) || is_known(keys, plain))
        return KEY_ACCEPTED;
    return token.len || plain.len ? KEY_WRONG : KEY_MISSING;
}
