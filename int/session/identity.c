#include "int/session/identity.h"

#include "rt/json_put.h"
#include "rt/str.h"
#include "rt/version.h"

enum { SHOWN_DIGITS = 12, SHOWN_BYTES = 60 };

/* A mode at its default is left out, so that a new mode changes no older file. */
Str session_identity_text(const ModelIdentity *identity, uint8_t storage[SESSION_IDENTITY_MAX])
{
    Buffer text = buffer_fixed(storage, SESSION_IDENTITY_MAX);
    JsonWriter w = { .out = &text };
    json_begin_object(&w);
    put_count(&w, "arithmetic", ARITHMETIC_VERSION);
    put_sha256(&w, "model", identity->sha256);
    open_array(&w, "adapters");
    for (size_t i = 0; i < identity->adapters.count; i++)
        json_write_cstr(&w, adapter_label(&identity->adapters.items[i]).text);
    json_end_array(&w);
    open_object(&w, "modes");
    modes_put(&w, &identity->modes);
    json_end_object(&w);
    json_end_object(&w);
    ASSERT(!text.overflow);
    return buffer_str(&text);
}

/* ---- Naming a difference. Each takes what was saved, and then what this run has. ---- */

static Str shown(const Json *value, size_t most)
{
    Str text = json_text(value);
    return value ? str_slice(text, 0, MIN(text.len, most)) : STR("none");
}

static bool same_text(const Json *a, const Json *b)
{
    return str_equal(json_text(a), json_text(b));
}

static bool check_model(const Json *saved, const Json *ours, Error *err)
{
    Str theirs = shown(saved, SHOWN_DIGITS), mine = shown(ours, SHOWN_DIGITS);
    return same_text(saved, ours) ||
           fail(err, "another model: its SHA-256 begins %.*s, and this one's %.*s", STR_ARG(theirs),
                STR_ARG(mine));
}

static Error describe_adapter(const Json *adapter)
{
    Str scale = json_text(adapter), start = shown(adapter, SHOWN_DIGITS);
    str_take_until(&scale, '*');
    Error phrase;
    error_set(&phrase, "%.*s%s%.*s", STR_ARG(start), adapter ? " at scale " : "", STR_ARG(scale));
    return phrase;
}

static bool check_adapters(const Json *saved, const Json *ours, Error *err)
{
    for (size_t i = 0; i < MAX(json_count(saved), json_count(ours)); i++)
        if (!same_text(json_at(saved, i), json_at(ours, i)))
            return fail(err, "other adapters: it has %s where this run has %s",
                        describe_adapter(json_at(saved, i)).text,
                        describe_adapter(json_at(ours, i)).text);
    return true;
}

/* The modes that `listed` has. */
static bool check_modes(const Json *listed, const Json *saved, const Json *ours, Error *err)
{
    for (size_t i = 0; json_is(listed, JSON_OBJECT) && i < listed->count; i++) {
        Str name = listed->members[i].key;
        const Json *theirs = json_get_str(saved, name), *mine = json_get_str(ours, name);
        Str was = theirs ? shown(theirs, SHOWN_BYTES) : STR("the default");
        Str is = mine ? json_text(mine) : STR("the default");
        if (!same_text(theirs, mine))
            return fail(err, "another mode: its %.*s is %.*s, and this run's is %.*s",
                        STR_ARG(name), STR_ARG(was), STR_ARG(is));
    }
    return true;
}

/* Always false: the two texts differ. */
static bool name_difference(const Json *saved, Str text, Arena *scratch, Error *err)
{
    Json ours;
    if (!json_parse(text, scratch, &ours, err))
        return false;
    const Json *saved_modes = json_get(saved, "modes"), *our_modes = json_get(&ours, "modes");
    return check_model(json_get(saved, "model"), json_get(&ours, "model"), err) &&
           check_adapters(json_get(saved, "adapters"), json_get(&ours, "adapters"), err) &&
           check_modes(saved_modes, saved_modes, our_modes, err) &&
           check_modes(our_modes, saved_modes, our_modes, err) &&
           fail(err, "a setting that this engine does not know");
}

/* The checksum comes before the version, so that damage is never taken for a newer format. */
static bool read_first_record(RecordReader *r, uint8_t storage[SESSION_IDENTITY_MAX], Str *out)
{
    uint32_t tag;
    if (!records_next(r, &tag))
        return false;
    bool known = r->version == SESSION_VERSION;
    if (known && (tag != TAG_IDENTITY || r->left > SESSION_IDENTITY_MAX))
        return records_refuse(r, "does not name a model");
    *out = str_make(storage, known ? (size_t)r->left : 0);
    if (!(known ? records_take(r, storage, out->len) : records_skip(r)) || !records_check(r))
        return false;
    return known || fail(&r->error,
                         "%s has version %u of the session format, and this engine reads only "
                         "version %d; use a newer one",
                         r->file.path, r->version, SESSION_VERSION);
}

bool session_identity_check(RecordReader *r, const ModelIdentity *ours, Arena *scratch, Error *err)
{
    uint8_t saved_storage[SESSION_IDENTITY_MAX], our_storage[SESSION_IDENTITY_MAX];
    Str saved_text = { 0 };
    Json saved;
    uint64_t arithmetic;
    if (!read_first_record(r, saved_storage, &saved_text))
        return fail(err, "%s", r->error.text);
    if (!json_parse_unique(saved_text, scratch, &saved, err) ||
        !json_to_u64(json_get(&saved, "arithmetic"), &arithmetic)) {
        records_refuse(r, "does not name a model");
        return fail(err, "%s", r->error.text);
    }
    if (arithmetic != ARITHMETIC_VERSION)
        return fail(err, "%s was saved with arithmetic %llu, and this engine has arithmetic %d",
                    r->file.path, (unsigned long long)arithmetic, ARITHMETIC_VERSION);
    if (!ours)
        return true;
    Str our_text = session_identity_text(ours, our_storage);
    return str_equal(saved_text, our_text) || name_difference(&saved, our_text, scratch, err) ||
           fail(err, "%s was saved with %s", r->file.path, err->text);
}
