#include "int/audit/suite.h"

#include "int/audit/record.h"
#include "rt/str.h"

/* Spelled out, so that a change of the engine's defaults does not reach a suite. */
static const char suite_1_defaults[] = "{\"kind\":\"text\",\"temperature\":\"0\",\"top_k\":\"40\","
                                       "\"top_p\":\"0.95\",\"min_p\":\"0.05\","
                                       "\"typical_p\":\"1\",\"xtc_probability\":\"0\",\"xtc_"
                                       "threshold\":\"0.1\",\"repeat_penalty\":\"1\","
                                       "\"frequency_penalty\":\"0\",\"presence_penalty\":\"0\","
                                       "\"repeat_last_n\":\"64\",\"seed\":\"0\","
                                       "\"choice\":0,\"max_tokens\":12}";

/* Over a cache page long in any tokenizer, and shared up to the middle of the next. */
#define LONG_START                                                                                 \
    "The auditor opened the ledger, and added up 17, 4, 290, 8, 61, 5 and 33 from the top of the " \
    "page. Then she added them from the bottom: 33, 5, 61, 8, 290, 4 and 17. Both sums were "

/* A token for each character in any tokenizer. Two answers to it outgrow a cache of one context. */
#define NEARLY_A_PAGE ",1,2,3,4,5,6,7,8,9,8,7,6,5,4,3,2,1,2,3,4,5,6,7,8,9,8,7,6,5,4,"

static const char *const suite_1_requests[] = {
    "{\"prompt\":\"1" NEARLY_A_PAGE "\",\"temperature\":\"1.3\",\"top_k\":\"0\",\"min_p\":\"0.01\","
    "\"typical_p\":\"0.9\",\"xtc_probability\":\"0.5\",\"repeat_penalty\":\"1.2\","
    "\"frequency_penalty\":\"0.3\",\"presence_penalty\":\"0.2\",\"logit_bias\":[[101,\"1.5\"],[32,"
    "\"-inf\"]],"
    "\"seed\":\"18446744073709551615\",\"choice\":1,\"ignore_eos\":true,\"max_tokens\":76}",
    /* The grammar makes any model repeat itself, so that lookup has something to guess. */
    "{\"prompt\":\"2" NEARLY_A_PAGE "\",\"format\":\"grammar\","
    "\"grammar\":\"root ::= (\\\"3,2,\\\" [0-9] "
    "\\\",\\\")+\",\"ignore_eos\":true,\"max_tokens\":76}",
    "{\"prompt\":\"" LONG_START "the same, since\",\"ignore_eos\":true}",
    "{\"prompt\":\"" LONG_START
    "written down\",\"temperature\":\"0.8\",\"seed\":\"1\",\"stop\":[\"\\n\"]}",
    "{\"kind\":\"chat\",\"messages\":\"[{\\\"role\\\":\\\"user\\\",\\\"content\\\":\\\"Name a "
    "river.\\\"}]\","
    "\"prompt\":\"Name a river.\",\"logprobs\":3}",
    "{\"prompt\":\"A city, as JSON: "
    "\",\"format\":\"schema\",\"schema\":\"{\\\"type\\\":\\\"object\\\","
    "\\\"properties\\\":{\\\"name\\\":{\\\"type\\\":\\\"string\\\"}},\\\"required\\\":["
    "\\\"name\\\"]}\"}",
    "{\"prompt\":\"Three primes: \",\"format\":\"grammar\",\"temperature\":\"1\","
    "\"grammar\":\"root ::= [1-9] [0-9]? (\\\", \\\" [1-9] [0-9]?){2}\"}",
    "{\"prompt\":\"Gr\\u00fc\\u00dfe, "
    "\\u4e16\\u754c!\",\"logprobs\":2,\"score_prompt\":true,\"max_tokens\":4}",
};

_Static_assert(COUNT_OF(suite_1_requests) <= SUITE_MAX_REQUESTS, "they run in one batch");

/* LONG_START takes each window past the end of its first tile. */
static const char *const suite_2_models[] = {
    "llama",      /* pairs that are neighbours, with factors */
    "qwen2",      /* biases */
    "qwen3",      /* head norms */
    "gpt2",       /* LayerNorm, and learned positions */
    "low-bit",    /* Q2_K, Q3_K, IQ4_NL, IQ4_XS and MXFP4 */
    "granitemoe", /* experts, and Granite's scales */
    "qwen2moe",   /* a shared expert */
    "gemma3",     /* local and global layers */
    "phi3",       /* a window wider than a tile, and YaRN */
    "gpt-oss",    /* sinks, and experts with biases */
    "qwen35",     /* a recurrent layer, and gated attention */
    NULL,
};

/* Fused tensors and a tied output; a router and Granite's scales. */
static const char *const suite_2_adapted[] = { "phi3", "granitemoe", NULL };

static const char *const suite_2_encoders[] = { "bert", "bert-rank", "qwen3-embed", "qwen3-rank",
                                                NULL };

enum { F32_FOUR = 0x40800000, F32_EIGHT = 0x41000000 };

/* The first four requests outgrow the window: two in their answer, and two in their prompt. */
static const SuiteModes suite_2_modes[] = {
    { "qwen2 in i8, rolling, with YaRN",
      "qwen2",
      { KV_I8, 128, 64, ROPE_YARN, .rope_orig_ctx = 128, .rope_scale = F32_FOUR } },
    { "llama in i4, with Llama 3's scaling",
      "llama",
      { KV_I4, .rope_scaling = ROPE_LLAMA3, .rope_orig_ctx = 256, .rope_scale = F32_EIGHT } },
    { 0 },
};

/* Over a tile long; short ones that share a pass; cut to the context; and outside ASCII. */
static const char *const encoder_requests[SUITE_ENCODER_REQUESTS] = {
    "{\"inputs\":[\"" LONG_START "\"],\"unnormalized\":true}",
    "{\"inputs\":[\"a\",\"Name a river.\",\"The Nile\",\"the same, since\"],\"dimensions\":24}",
    "{\"inputs\":[\"1" NEARLY_A_PAGE NEARLY_A_PAGE NEARLY_A_PAGE NEARLY_A_PAGE NEARLY_A_PAGE
    "\"],\"truncate\":true}",
    "{\"inputs\":[\"Gr\\u00fc\\u00dfe, \\u4e16\\u754c!\",\"\\ud558 \\u00c9\\u200b\"]}",
};

/* tests/int/record_new.sh fills in a new suite's, if it is empty. */
#define SUITE_1_FINGERPRINT "883969f6331111a4d427514ed1a4229a418acdb7f3582a47cd87ff6b393bfea2"
#define SUITE_2_FINGERPRINT "62bd1a4124cf495a52fe043b6ad4521d3650190a8b2aa9006175f7641cfb7e76"

static const Suite suites[LATEST_SUITE] = {
    { 256, suite_1_requests, COUNT_OF(suite_1_requests),
      (const char *const[]){ "llama", "qwen2", "qwen3", "gpt2", NULL }, SUITE_1_FINGERPRINT, NULL,
      NULL, NULL },
    { 256, suite_1_requests, COUNT_OF(suite_1_requests), suite_2_models, SUITE_2_FINGERPRINT,
      suite_2_adapted, suite_2_encoders, suite_2_modes },
};

const Suite *suite_numbered(size_t number)
{
    ASSERT(number >= 1 && number <= LATEST_SUITE);
    return &suites[number - 1];
}

bool suite_request(const Suite *suite, size_t index, bool has_template, Arena *mem, Request *out,
                   Error *err)
{
    Json request, changes;
    if (!json_parse(str_from_c(suite_1_defaults), mem, &request, err) ||
        !json_parse(str_from_c(suite->requests[index]), mem, &changes, err))
        return false;
    for (size_t i = 0; i < changes.count; i++)
        if (!json_set(&request, changes.members[i].key, changes.members[i].value, mem))
            return fail(err, "no memory for the suite's requests");
    if (!record_read_settings(&request, mem, out, err))
        return false;
    if (!has_template)
        out->kind = PROMPT_TEXT;
    return true;
}

bool suite_encoder_request(Pooling pooling, size_t index, Arena *mem, Request *out, Error *err)
{
    bool ranks = pooling == POOLING_RANK;
    Str kind = str_from_c(prompt_kind_words[ranks ? PROMPT_RERANK : PROMPT_EMBEDDING]);
    Json request;
    if (!json_parse(str_from_c(encoder_requests[index]), mem, &request, err))
        return false;
    if (!json_set(&request, STR("kind"), json_make_string(kind), mem) ||
        (ranks && !json_set(&request, STR("query"), json_make_string(STR("Which sum?")), mem)))
        return fail(err, "no memory for the suite's requests");
    return record_read_settings(&request, mem, out, err);
}
