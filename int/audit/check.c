#include "int/audit/check.h"

#include "int/audit/canonical.h"
#include "int/audit/difference.h"
#include "int/audit/record.h"
#include "rt/str.h"
#include "rt/version.h"

/* The densest text is a list of ids, at two bytes each. Sealed texts are parsed once more. */
size_t receipt_check_room(size_t text_len)
{
    return 128 * text_len + MIB;
}

static Verdict check_format(const Json *root, Error *why)
{
    const Json *version = json_get(root, "receipt");
    int64_t number;
    if (json_is(version, JSON_OBJECT) || json_get(json_at(json_get(root, "choices"), 0), "receipt"))
        return judge(
            VERDICT_UNCHECKED, why,
            "this is a whole reply, of which no hash covers the rest; save just its \"%s\"",
            version ? "receipt" : "choices[0].receipt");
    if (!json_to_i64(version, &number))
        return judge(VERDICT_UNCHECKED, why, "this is no receipt: it has no number \"receipt\"");
    if (number != RECEIPT_VERSION)
        return judge(VERDICT_UNCHECKED, why,
                     "the receipt's format is version %lld, and this engine knows only %d",
                     (long long)number, RECEIPT_VERSION);
    return VERDICT_SAME;
}

static bool read_link(const Json *link, LogLink *out, Error *why)
{
    const Json *opens = json_get(link, "opens_file");
    return (json_to_u64(json_get(link, "sequence"), &out->sequence) && out->sequence &&
            str_parse_hex_bytes(json_text(json_get(link, "previous")), out->previous,
                                SHA256_BYTES) &&
            (!opens || json_to_bool(opens, &out->opens_file))) ||
           fail(why, "\"log\" needs a sequence from 1, and the previous hash");
}

static bool check_fields(const Json *root, Error *why)
{
    static const Str known[] = { STR_INIT("receipt"), STR_INIT("about"), STR_INIT("replay"),
                                 STR_INIT("log"), STR_INIT("hash") };
    for (size_t i = 0; i < root->count; i++)
        if (!str_is_among(root->members[i].key, known, COUNT_OF(known)))
            return fail(why, "no receipt has the field \"%.*s\"", STR_ARG(root->members[i].key));
    return json_is(json_get(root, "about"), JSON_OBJECT) ||
           fail(why, "\"about\" must be an object");
}

/* These two fields are the same in every version. */
static bool check_hash_and_link(Receipt *receipt, Arena *mem, Error *why)
{
    const Json *root = receipt->root, *link = json_get(root, "log");
    bool hashed =
        str_parse_hex_bytes(json_text(json_get(root, "hash")), receipt->hash, SHA256_BYTES);
    if (link && !read_link(link, &receipt->link, why))
        return false;
    receipt->in_log = link;
    if (!hashed)
        return fail(why, "\"hash\" must be 64 hexadecimal digits");
    uint8_t hash[SHA256_BYTES];
    return canonical_hash(root, "hash", mem, hash, why) &&
           (!memcmp(hash, receipt->hash, SHA256_BYTES) ||
            fail(why, "\"hash\" is not the hash of the other fields"));
}

static Verdict read_replay(Receipt *receipt, Arena *mem, Error *why)
{
    static const ReceiptLabel label = { .max_bytes = RECORD_MAX_BYTES, .kept = true };
    const Json *replay = json_get(receipt->root, "replay");
    int64_t arithmetic;
    if (!json_to_i64(json_get(replay, "arithmetic"), &arithmetic))
        return judge(VERDICT_MISMATCH, why, "replay.arithmetic must be a number");
    if (arithmetic != ARITHMETIC_VERSION)
        return judge(VERDICT_UNCHECKED, why,
                     "it was made with arithmetic version %lld, and this engine knows only %d",
                     (long long)arithmetic, ARITHMETIC_VERSION);
    receipt->replayable = record_read_identity(replay, mem, &receipt->identity, why) &&
                          record_read_request(replay, mem, &receipt->request, why);
    receipt->request.receipt = &label;
    return receipt->replayable ? VERDICT_SAME : VERDICT_MISMATCH;
}

Verdict receipt_open(const Json *root, Arena *mem, Receipt *out, Error *why)
{
    *out = (Receipt){ .root = root };
    Verdict verdict = check_format(root, why);
    if (verdict != VERDICT_SAME)
        return !json_get(root, "log") || !json_is(json_get(root, "receipt"), JSON_NUMBER) ||
                       check_hash_and_link(out, mem, why)
                   ? verdict
                   : VERDICT_MISMATCH;
    verdict = read_replay(out, mem, why);
    Error *next = verdict == VERDICT_MISMATCH ? &(Error){ 0 } : why;
    bool sealed = check_hash_and_link(out, mem, next);
    return check_fields(root, next) && sealed ? verdict : VERDICT_MISMATCH;
}

Verdict receipt_refused(const Refusal *refusal, Error *why)
{
    if (refusal_may_pass(refusal))
        return judge(VERDICT_UNCHECKED, why, "%s", refusal->error.text);
    return judge(VERDICT_MISMATCH, why, "replay.request has no answer, since it is refused: %s",
                 refusal->error.text);
}

Verdict receipt_compare(const Json *root, Str replayed, Error *why)
{
    Arena mem;
    if (!arena_create(&mem, receipt_check_room(replayed.len), why))
        return VERDICT_UNCHECKED;
    Json ours;
    Verdict verdict = VERDICT_UNCHECKED;
    if (json_parse(replayed, &mem, &ours, why))
        verdict =
            json_check_same("replay", json_get(root, "replay"), json_get(&ours, "replay"), why)
                ? VERDICT_SAME
                : VERDICT_MISMATCH;
    arena_destroy(&mem);
    return verdict;
}
