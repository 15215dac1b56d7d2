#include "net/api/settings.h"

#include "net/api/openai_fields.h"

enum {
    ON_PROMPTS = ON_COMPLETIONS | ON_LLAMA_COMPLETION,
    ON_OLLAMA = ON_OLLAMA_CHAT | ON_OLLAMA_GENERATE,
    ON_TOOLS = ON_CHAT | ON_RESPONSES | ON_MESSAGES | ON_OLLAMA_CHAT,
    ON_TEMPLATES = ON_TOOLS | ON_OLLAMA_GENERATE,
};

/* Settings that would change the output, and that no endpoint has. */
static const Unsupported nowhere[] = {
    /* OpenAI */
    { "suffix", "[\"\"]" },
    { "modalities", "[[\"text\"]]" },
    { "audio", "[]" },
    { "verbosity", "[\"medium\"]" },
    { "web_search_options", "[]" },
    /* llama-server */
    { "tfs_z", "[1]" },
    { "top_n_sigma", "[-1, 0]" },
    { "mirostat", "[0]" },
    { "dynatemp_range", "[0]" },
    { "dry_multiplier", "[0]" },
    { "adaptive_target", "[-1]" },
    { "samplers", "[[]]" },
    { "min_keep", "[0, 1]" },
    { "post_sampling_probs", "[false]" },
    { "n_indent", "[0]" },
    { "t_max_predict_ms", "[0, -1]" },
    { "lora", "[[]]" },
    { "grammar_lazy", "[false]" },
    { "thinking_forced_open", "[false]" },
    { "generation_prompt", "[\"\"]" },
    /* vLLM */
    { "min_tokens", "[0]" },
    { "stop_token_ids", "[[]]" },
    { "include_stop_str_in_output", "[false]" },
    { "skip_special_tokens", "[true]" },
    { "use_beam_search", "[false]" },
    { "length_penalty", "[1]" },
    { "bad_words", "[[]]" },
    { "allowed_token_ids", "[]" },
    { "truncate_prompt_tokens", "[]" },
    { "prompt_logprobs", "[]" },
    { "guided_regex", "[]" },
    { "guided_whitespace_pattern", "[]" },
    { "structural_tag", "[\"\"]" },
    { "logits_processors", "[[]]" },
    { "chat_template", "[]" },
    { "documents", "[[]]" },
    { "cache_salt", "[\"\"]" }, /* it promises that others cannot hit the prompt's cache */
    /* SGLang and OpenRouter */
    { "regex", "[\"\"]" },
    { "ebnf", "[\"\"]" },
    { "stop_regex", "[\"\", []]" },
    { "no_stop_trim", "[false]" },
    { "top_a", "[0]" },
    { 0 },
};

/* Those that only some endpoints have. */
static const struct {
    Unsupported setting;
    unsigned except; /* the endpoints that read it, or to which another row applies */
} somewhere[] = {
    { { "n", "[1]" }, ON_CHAT | ON_PROMPTS },
    { { "n_cmpl", "[1]" }, ON_CHAT | ON_PROMPTS },
    { { "best_of", "[1]" }, ON_CHAT | ON_PROMPTS },
    { { "echo", "[false]" }, ON_COMPLETIONS },
    { { "logprobs", "[false, 0]" }, ON_CHAT | ON_COMPLETIONS | ON_OLLAMA },
    { { "top_logprobs", "[0]" }, ON_CHAT | ON_OLLAMA },
    { { "n_probs", "[0]" }, ON_LLAMA_COMPLETION },
    /* A raw prompt gets its BOS from the tokenizer, and a chat from the template. */
    { { "add_special_tokens", "[true]" }, ON_TEMPLATES },
    { { "add_special_tokens", "[false]" }, ON_PROMPTS },
    { { "system", "[\"\"]" }, ON_MESSAGES | ON_OLLAMA },
    { { "instructions", "[\"\"]" }, ON_RESPONSES },
    { { "tools", "[[]]" }, ON_TOOLS },
    { { "tool_choice", "[\"auto\", \"none\"]" }, ON_TOOLS },
    { { "functions", "[[]]" }, ON_CHAT },
    { { "function_call", "[\"auto\", \"none\"]" }, ON_CHAT },
    { { "parallel_tool_calls", "[true]" }, ~(unsigned)ON_MESSAGES },
    { { "max_tool_calls", "[]" }, ON_RESPONSES },
    { { "parse_tool_calls", "[true]" }, ~(unsigned)ON_TOOLS },
    { { "reasoning_effort", "[]" }, ON_TEMPLATES },
    { { "reasoning", "[{}]" }, ON_TEMPLATES },
    { { "enable_thinking", "[]" }, ON_TEMPLATES },
    { { "thinking", "[]" }, ON_MESSAGES },
    { { "output_config", "[{}]" }, ON_MESSAGES },
    { { "options", "[{}]" }, ON_OLLAMA },
    { { "format", "[\"\"]" }, ON_OLLAMA },
    { { "think", "[]" }, ON_OLLAMA },
};

static bool check_supported(const Json *object, Endpoint endpoint, Arena *mem, ApiError *error)
{
    for (size_t i = 0; i < COUNT_OF(somewhere); i++) {
        const Unsupported table[] = { somewhere[i].setting, { 0 } };
        if (!(somewhere[i].except & endpoint) &&
            !fields_check_unsupported(object, table, mem, error))
            return false;
    }
    return fields_check_unsupported(object, nowhere, mem, error);
}

static bool read_cap(const Json *object, int64_t *cap, ApiError *error)
{
    static const char *const keys[] = { "max_new_tokens", "max_tokens", "max_completion_tokens",
                                        "max_output_tokens" };
    bool ok = field_integer(object, "n_predict", FILL_CONTEXT, INT64_MAX, cap, error);
    *cap = MAX(*cap, MAX_TOKENS_UNLIMITED);
    for (size_t i = 0; ok && i < COUNT_OF(keys); i++)
        ok = field_integer(object, keys[i], MAX_TOKENS_UNLIMITED, INT64_MAX, cap, error);
    return ok;
}

/* OpenRouter's, Anthropic's, llama-server's three and vLLM's. */
static bool read_reasoning_budget(const Json *object, int64_t *budget, ApiError *error)
{
    static const struct {
        const char *within, *key;
    } places[] = {
        { "reasoning", "max_tokens" },      { "thinking", "budget_tokens" },
        { NULL, "reasoning_budget" },       { NULL, "reasoning_budget_tokens" },
        { NULL, "thinking_budget_tokens" }, { NULL, "thinking_token_budget" },
    };
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(places); i++)
        ok = field_integer(places[i].within ? json_get(object, places[i].within) : object,
                           places[i].key, REASONING_UNLIMITED, REASONING_BUDGET_MAX, budget, error);
    return ok;
}

/* Of several keys for one setting, the last one here wins. */
bool settings_read(const Incoming *in, const Json *object, Endpoint endpoint, Request *out,
                   ApiError *error)
{
    Arena *mem = in->scratch;
    Sampling *sampling = &out->sampling;
    return check_supported(object, endpoint, mem, error) &&
           read_cap(object, &out->max_tokens, error) &&
           read_reasoning_budget(object, &out->reasoning_budget, error) &&
           field_setting(object, "repetition_penalty", SETTING_REPEAT_PENALTY, sampling, error) &&
           field_setting(object, "typ_p", SETTING_TYPICAL_P, sampling, error) &&
           fields_sampling(object, sampling, error) &&
           field_bool(object, "ignore_eos", &out->ignore_eos, error) &&
           field_stop(object, "stop", mem, out, error) &&
           field_stop(object, "stop_sequences", mem, out, error) &&
           field_logit_bias(in, object, endpoint == ON_LLAMA_COMPLETION, out, error) &&
           openai_read_format(object, mem, out, error);
}
