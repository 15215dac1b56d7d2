#include "boot/cmd/generation_flags.h"

#include "boot/cmd/text_file.h"
#include "rt/str.h"
#include "tok/grammar/grammar.h"
#include "tok/grammar/schema.h"

const Flag flag_predict = {
    .names = "-n, --n-predict, --predict",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = MAX_TOKENS_UNLIMITED,
    .max = INT32_MAX,
    .fallback = "-1",
    .help = "most tokens in an answer; -1 runs to the end of the turn or context",
};

#define SETTING_FLAG(its_names, its_fallback, its_help)                                            \
    {                                                                                              \
        .names = (its_names), .kind = FLAG_DECIMAL, .value_name = "N", .fallback = (its_fallback), \
        .help = (its_help)                                                                         \
    }

const Flag flag_settings[SETTING_COUNT] = {
    [SETTING_TEMPERATURE] = SETTING_FLAG("--temp, --temperature", DEFAULT_TEMPERATURE,
                                         "temperature; 0 always takes the likeliest token"),
    [SETTING_TOP_K] =
        SETTING_FLAG("--top-k", DEFAULT_TOP_K, "keep the N likeliest tokens; 0 keeps all"),
    [SETTING_TOP_P] = SETTING_FLAG("--top-p", DEFAULT_TOP_P,
                                   "keep the likeliest tokens up to this total; 1 keeps all"),
    [SETTING_MIN_P] = SETTING_FLAG("--min-p", DEFAULT_MIN_P,
                                   "drop tokens under this share of the likeliest; 0 keeps all"),
    [SETTING_TYPICAL_P] = SETTING_FLAG("--typical, --typical-p", DEFAULT_TYPICAL_P,
                                       "keep the most typical tokens to this total; 1 keeps all"),
    [SETTING_XTC_PROBABILITY] = SETTING_FLAG("--xtc-probability", DEFAULT_XTC_PROBABILITY,
                                             "chance of dropping the top choices; 0 is never"),
    [SETTING_XTC_THRESHOLD] = SETTING_FLAG("--xtc-threshold", DEFAULT_XTC_THRESHOLD,
                                           "probability that makes a token a top choice"),
    [SETTING_REPEAT_PENALTY] = SETTING_FLAG("--repeat-penalty", DEFAULT_REPEAT_PENALTY,
                                            "factor against recent tokens; 1 is none"),
    [SETTING_FREQUENCY_PENALTY] = SETTING_FLAG("--frequency-penalty", DEFAULT_FREQUENCY_PENALTY,
                                               "taken from a logit for each recent use"),
    [SETTING_PRESENCE_PENALTY] = SETTING_FLAG("--presence-penalty", DEFAULT_PRESENCE_PENALTY,
                                              "taken from a logit once for any recent use"),
    [SETTING_REPEAT_LAST_N] = SETTING_FLAG("--repeat-last-n", DEFAULT_REPEAT_LAST_N,
                                           "tokens that count as recent; -1 is all"),
    [SETTING_SEED] = SETTING_FLAG("--seed, -s", DEFAULT_SEED,
                                  "random seed; -1 draws a fresh one and reports it"),
};

const Flag flag_logit_bias = {
    .names = "-l, --logit-bias",
    .value_name = "ID+BIAS",
    .repeats = true,
    .help = "add to a token's logit, as in 15043+1 or 15043-1; 15043-inf bans it",
};

const Flag flag_ignore_eos = {
    .names = "--ignore-eos",
    .kind = FLAG_SWITCH,
    .help = "never choose a token that ends the answer",
};

const Flag flag_grammar = {
    .names = "--grammar",
    .value_name = "GBNF",
    .help = "a grammar that the answer must match",
};

const Flag flag_grammar_file = {
    .names = "--grammar-file",
    .value_name = "FILE",
    .help = "the same, from a file",
};

const Flag flag_schema = {
    .names = "--json-schema, -j",
    .value_name = "JSON",
    .help = "a JSON Schema that the answer must satisfy; {} is any JSON",
};

const Flag flag_schema_file = {
    .names = "--json-schema-file, -jf",
    .value_name = "FILE",
    .help = "the same, from a file",
};

const Flag flag_template_file = {
    .names = "--chat-template-file",
    .value_name = "FILE",
    .help = "a Jinja chat template to use in place of the model's",
};

const Flag flag_template_arguments = {
    .names = "--chat-template-kwargs",
    .value_name = "JSON",
    .help = "an object of further variables for the chat template",
};

const Flag flag_template_date = {
    .names = "--chat-template-date",
    .value_name = "YYYY-MM-DD",
    .fallback = "2025-01-01",
    .help = "the date that the chat template takes for today",
};

static Str first_name(const Flag *flag)
{
    Str names = str_from_c(flag->names);
    return str_take_until(&names, ',');
}

static bool read_settings(const Args *args, Sampling *sampling, Error *err)
{
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        const Flag *flag = &flag_settings[setting];
        Str name = first_name(flag);
        char label[32] = { 0 };
        memcpy(label, name.ptr, MIN(name.len, sizeof label - 1));
        if (!sampling_set(sampling, setting, label, args_str(args, flag), err))
            return false;
    }
    return true;
}

static bool read_biases(const Args *args, Arena *mem, Request *out, Error *err)
{
    size_t count = args_count(args, &flag_logit_bias);
    LogitBias *biases = ARENA_ARRAY(mem, LogitBias, count);
    if (!biases)
        return fail(err, "no room for %zu biases", count);
    for (size_t i = 0; i < count; i++) {
        Str text = str_from_c(args_nth(args, &flag_logit_bias, i));
        size_t sign = MIN(str_find_byte(text, '+'), str_find_byte(text, '-'));
        if (sign == STR_NOT_FOUND)
            return fail(err, "--logit-bias takes ID+BIAS or ID-BIAS, not '%.*s'", STR_ARG(text));
        if (!logit_bias_parse("--logit-bias", str_slice(text, 0, sign), str_skip(text, sign),
                              &biases[i], err))
            return false;
    }
    out->biases = biases;
    out->bias_count = count;
    return true;
}

static bool read_template_arguments(const Args *args, Arena *mem, Request *out, Error *err)
{
    if (!args_given(args, &flag_template_arguments))
        return true;
    Json *object = ARENA_NEW(mem, Json);
    if (!object)
        return fail(err, "no room for --chat-template-kwargs");
    if (!json_parse(args_str(args, &flag_template_arguments), mem, object, err))
        return fail(err, "--chat-template-kwargs: %s", err->text);
    if (!json_is(object, JSON_OBJECT))
        return fail(err, "--chat-template-kwargs must be an object, not %s",
                    json_type_name(object));
    out->template_arguments = object;
    return true;
}

/* Each request compiles its own format. Doing it here too finds a mistake before the slow load. */
static bool check_format(const Request *request, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, GRAMMAR_ARENA, err))
        return false;
    Buffer gbnf = buffer_make(&mem, GRAMMAR_TEXT_MAX);
    const Grammar *grammar;
    bool ok = request->format == FORMAT_GRAMMAR
                  ? grammar_compile(request->grammar, &mem, &grammar, err)
                  : schema_write_rules(&gbnf, "root", request->schema, (SchemaOptions){ 0 }, err) &&
                        grammar_compile(buffer_str(&gbnf), &mem, &grammar, err);
    arena_destroy(&mem);
    return ok;
}

static bool read_format_flag(const Args *args, const Flag *flag, Arena *mem, Request *out,
                             Error *err)
{
    Str text = args_str(args, flag);
    if ((flag == &flag_grammar_file || flag == &flag_schema_file) &&
        !text_file_read_trimmed(args_text(args, flag), mem, &text, err))
        return false;
    if (flag == &flag_grammar || flag == &flag_grammar_file) {
        out->format = FORMAT_GRAMMAR;
        out->grammar = text;
        return check_format(out, err);
    }
    Json *schema = ARENA_NEW(mem, Json);
    if (!schema)
        return fail(err, "no room for the schema");
    out->format = FORMAT_SCHEMA;
    out->schema = schema;
    return json_parse(text, mem, schema, err) && check_format(out, err);
}

static bool read_format(const Args *args, Arena *mem, Request *out, Error *err)
{
    static const Flag *const flags[] = { &flag_grammar, &flag_grammar_file, &flag_schema,
                                         &flag_schema_file };
    const Flag *given = NULL;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!args_given(args, flags[i]))
            continue;
        if (given)
            return fail(err, "give %.*s or %.*s, not both", STR_ARG(first_name(given)),
                        STR_ARG(first_name(flags[i])));
        given = flags[i];
    }
    return !given || read_format_flag(args, given, mem, out, err) ||
           fail(err, "%.*s: %s", STR_ARG(first_name(given)), err->text);
}

bool generation_flags_read(const Args *args, Arena *mem, Request *out, Error *err)
{
    *out = request_defaults();
    out->max_tokens = args_integer(args, &flag_predict);
    out->ignore_eos = args_given(args, &flag_ignore_eos);
    return read_settings(args, &out->sampling, err) && read_biases(args, mem, out, err) &&
           read_format(args, mem, out, err) && read_template_arguments(args, mem, out, err);
}
