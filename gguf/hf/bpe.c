/* Byte-level BPE from tokenizer.json. GGUF stores only a name for the rule that splits text into
 * pieces, so the pre-tokenizer must be exactly one of those that have a name. */
#include "gguf/hf/vocabulary.h"
#include "rt/str.h"

#define GPT2_PATTERN                                                                               \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define PATTERN_WITH_DIGITS(digits)                                                                \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                           \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

#define QWEN35_PATTERN                                                                             \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?[\\p{L}\\p{M}]+|\\p{N}"                    \
    "| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define CASED_WORD(uppers, lowers)                                                                 \
    "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]" uppers                            \
    "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]" lowers "(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
#define GPT4O_PATTERN                                                                              \
    CASED_WORD("*", "+")                                                                           \
    CASED_WORD("+", "*")                                                                           \
    "\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

typedef struct {
    const char *name, *pattern;
    bool isolates_digits; /* before the pattern applies */
    bool ignores_merges;  /* a piece that is a token is taken whole */
} SplitRule;

static const SplitRule rules[] = {
    { "gpt-2", GPT2_PATTERN, false, false },
    { "smollm", GPT2_PATTERN, true, false },
    { "qwen2", PATTERN_WITH_DIGITS("\\p{N}"), false, false },
    { "llama-bpe", PATTERN_WITH_DIGITS("\\p{N}{1,3}"), false, true },
    { "qwen35", QWEN35_PATTERN, false, false },
    { "gpt-4o", GPT4O_PATTERN, false, false },
    /* In its published vocabulary, merging a token's bytes always gives that token. */
    { "gpt-4o", GPT4O_PATTERN, false, true },
    { "smaug-bpe", PATTERN_WITH_DIGITS("\\p{N}{1,3}"), false, false },
};

/* The steps of a pre-tokenizer or normalizer that are still to be read. */
typedef struct {
    const Json *next;
    size_t left;
} Steps;

static Steps steps_of(const Json *stage, const char *list_key)
{
    if (!json_equals(json_get(stage, "type"), "Sequence"))
        return (Steps){ stage, json_present(stage) };
    const Json *list = json_get(stage, list_key);
    return (Steps){ json_at(list, 0), json_is(list, JSON_ARRAY) ? json_count(list) : 0 };
}

/* Takes the next step if it has this type. */
static const Json *take_step(Steps *steps, const char *type)
{
    if (!steps->left || !json_equals(json_get(steps->next, "type"), type))
        return NULL;
    steps->left--;
    return steps->next++;
}

static bool check_finished(Steps steps, Error *err)
{
    return !steps.left || fail(err, "the step %.*s is not supported here",
                               STR_ARG(json_text(json_get(steps.next, "type"))));
}

static bool read_normalizer(const Json *normalizer, Vocabulary *vocabulary, Error *err)
{
    Steps steps = steps_of(normalizer, "normalizers");
    vocabulary->composes_nfc = take_step(&steps, "NFC") != NULL;
    return check_finished(steps, err);
}

static bool read_pre_tokenizer(const Json *pre_tokenizer, Str *pattern, bool *isolates_digits,
                               Error *err)
{
    Steps steps = steps_of(pre_tokenizer, "pretokenizers");
    const Json *digits = take_step(&steps, "Digits"), *split = take_step(&steps, "Split");
    const Json *bytes = take_step(&steps, "ByteLevel");
    bool built_in_pattern = true;
    if (!check_finished(steps, err) || !hf_bool(bytes, "use_regex", &built_in_pattern, err) ||
        !hf_expect(bytes, "add_prefix_space", false, err) ||
        !hf_expect(digits, "individual_digits", true, err) ||
        !hf_expect(split, "invert", false, err))
        return false;
    if (!bytes)
        return fail(err, "it has no ByteLevel step");
    if (built_in_pattern == (split != NULL))
        return fail(err, "it must split by exactly one pattern");
    if (split && !json_equals(json_get(split, "behavior"), "Isolated"))
        return fail(err, "the behavior %.*s is not supported",
                    STR_ARG(json_text(json_get(split, "behavior"))));
    *pattern = split ? json_text(json_get(json_get(split, "pattern"), "Regex")) : STR(GPT2_PATTERN);
    *isolates_digits = digits != NULL;
    return true;
}

static bool name_split_rule(const Json *tokenizer, Vocabulary *vocabulary, Error *err)
{
    Str pattern;
    bool isolates_digits, ignores_merges = false;
    if (!hf_bool(json_get(tokenizer, "model"), "ignore_merges", &ignores_merges, err))
        return false;
    if (!read_pre_tokenizer(json_get(tokenizer, "pre_tokenizer"), &pattern, &isolates_digits, err))
        return fail(err, "pre_tokenizer: %s", err->text);
    for (const SplitRule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (str_equal_c(pattern, rule->pattern) && isolates_digits == rule->isolates_digits &&
            ignores_merges == rule->ignores_merges) {
            vocabulary->split_rule = rule->name;
            return true;
        }
    }
    return fail(err,
                "pre_tokenizer: no known rule (gpt-2, gpt-4o, smollm, qwen2, qwen35, llama-bpe) "
                "splits%s%s by %.*s",
                isolates_digits ? " after Digits" : "", ignores_merges ? " with ignore_merges" : "",
                STR_ARG(pattern));
}

static bool check_model(const Json *model, Error *err)
{
    static const char *const unused[] = { "continuing_subword_prefix", "end_of_word_suffix",
                                          "dropout" };
    const Json *type = json_get(model, "type");
    if (json_present(type) && !json_equals(type, "BPE"))
        return fail(err, "model type %.*s is not supported, only BPE", STR_ARG(json_text(type)));
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        const Json *value = json_get(model, unused[i]);
        int64_t number;
        if (json_text(value).len && !(json_to_i64(value, &number) && number == 0))
            return fail(err, "%s is not supported", unused[i]);
    }
    return (json_is(json_get(model, "vocab"), JSON_OBJECT) &&
            json_is(json_get(model, "merges"), JSON_ARRAY)) ||
           fail(err, "the model lacks a vocab or merges");
}

static bool read_tokens(const Json *tokens, Vocabulary *vocabulary, Error *err)
{
    for (size_t i = 0; i < tokens->count; i++) {
        const JsonMember *token = &tokens->members[i];
        int64_t id;
        if (!json_to_i64(&token->value, &id))
            return fail(err, "token %.*s has no id", STR_ARG(token->key));
        if ((uint64_t)id < vocabulary->size && vocabulary->types[id] != PIECE_UNSET)
            return fail(err, "two tokens have the id %lld", (long long)id);
        if (!vocabulary_set(vocabulary, id, token->key, PIECE_NORMAL, err))
            return false;
    }
    return true;
}

/* Older files write a merge as "left right", which GGUF keeps; newer ones as a pair. */
static bool read_merges(const Json *merges, Vocabulary *vocabulary, Error *err)
{
    Buffer joined = buffer_make(vocabulary->mem, SIZE_MAX);
    vocabulary->merge_count = merges->count;
    vocabulary->merges = ARENA_ARRAY(vocabulary->mem, Str, merges->count);
    for (size_t i = 0; i < merges->count; i++) {
        const Json *merge = &merges->items[i];
        Str text = json_text(merge), left, right;
        if (json_count(merge) == 2 && json_to_str(json_at(merge, 0), &left) &&
            json_to_str(json_at(merge, 1), &right)) {
            size_t start = joined.len;
            buffer_printf(&joined, "%.*s %.*s", STR_ARG(left), STR_ARG(right));
            text = str_skip(buffer_str(&joined), start);
        }
        if (!vocabulary->merges || joined.overflow)
            return fail(err, "out of memory for %u merges", merges->count);
        size_t space = str_find_byte(text, ' ');
        if (space == 0 || space == STR_NOT_FOUND || space + 1 == text.len ||
            space != str_find_last_byte(text, ' '))
            return fail(err, "merge %zu is not two tokens without spaces: %.*s", i, STR_ARG(text));
        vocabulary->merges[i] = text;
    }
    return true;
}

bool vocabulary_read_bpe(const Json *tokenizer, Vocabulary *vocabulary, Error *err)
{
    const Json *model = json_get(tokenizer, "model");
    if (!check_model(model, err))
        return false;
    if (!read_normalizer(json_get(tokenizer, "normalizer"), vocabulary, err))
        return fail(err, "normalizer: %s", err->text);
    return name_split_rule(tokenizer, vocabulary, err) &&
           read_tokens(json_get(model, "vocab"), vocabulary, err) &&
           read_merges(json_get(model, "merges"), vocabulary, err);
}
