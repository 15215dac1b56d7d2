#include "int/audit/canonical.h"
#include "int/audit/record.h"
#include "int/decode/job.h"
#include "rt/json_put.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/utf8.h"
#include "rt/version.h"

#define ABOUT_MAX    (16 * KIB)
#define IDENTITY_MAX (8 * MIB) /* a template of 1 MiB, escaped */

const char *const prompt_kind_words[] = {
    [PROMPT_CHAT] = "chat",           [PROMPT_TEXT] = "text",     [PROMPT_TOKENS] = "tokens",
    [PROMPT_EMBEDDING] = "embedding", [PROMPT_RERANK] = "rerank",
};
const char *const format_words[] = {
    [FORMAT_JSON] = "json", [FORMAT_SCHEMA] = "schema", [FORMAT_GRAMMAR] = "grammar"
};
const char *const tool_choice_words[] = {
    [TOOLS_NONE] = "none", [TOOLS_REQUIRED] = "required", [TOOLS_NAMED] = "named"
};

static void write_bytes(JsonWriter *w, Str bytes)
{
    if (utf8_is_valid(bytes)) {
        json_write_string(w, bytes);
        return;
    }
    json_begin_object(w);
    json_write_key(w, "hex");
    json_write_raw(w, STR("\""));
    for (size_t i = 0; i < bytes.len; i++)
        buffer_printf(w->out, "%02x", bytes.ptr[i]);
    buffer_append_byte(w->out, '"');
    json_end_object(w);
}

static void put_bytes(JsonWriter *w, const char *key, Str bytes)
{
    json_write_key(w, key);
    write_bytes(w, bytes);
}

static void put_unless_empty(JsonWriter *w, const char *key, Str text)
{
    if (text.len)
        put_bytes(w, key, text);
}

static void put_word(JsonWriter *w, const char *key, const char *word)
{
    if (word)
        put_text(w, key, word);
}

static void put_if_true(JsonWriter *w, const char *key, bool value)
{
    if (value)
        put_bool(w, key, true);
}

/* As a string, so that no tool reorders its keys or rounds its numbers. */
static void put_sealed(JsonWriter *w, const char *key, const Json *value)
{
    Buffer text = buffer_make(w->out->mem, w->out->limit);
    json_write_tree(&(JsonWriter){ .out = &text }, value);
    put_str(w, key, buffer_str(&text));
    w->out->overflow |= text.overflow;
}

void record_put_identity(JsonWriter *w, const ModelIdentity *identity)
{
    ChatDate date = chat_date_or_default(identity->date);
    char text[sizeof "YYYY-MM-DD"];
    format_text(text, sizeof text, "%d-%02d-%02d", date.year, date.month, date.day);
    put_count(w, "arithmetic", ARITHMETIC_VERSION);
    open_object(w, "model");
    put_sha256(w, "sha256", identity->sha256);
    adapters_put(w, &identity->adapters);
    modes_put(w, &identity->modes);
    put_unless_empty(w, "split_rule", identity->split_rule);
    put_unless_empty(w, "template", identity->template);
    put_text(w, "date", text);
    json_end_object(w);
}

static void put_prompt(JsonWriter *w, const Request *request)
{
    put_text(w, "kind", prompt_kind_words[request->kind]);
    if (request->kind == PROMPT_TEXT)
        put_bytes(w, "prompt", request->text);
    if (request->kind != PROMPT_CHAT)
        return;
    put_sealed(w, "messages", request->messages);
    if (json_count(request->tools))
        put_sealed(w, "tools", request->tools);
    if (json_count(request->template_arguments))
        put_sealed(w, "template_arguments", request->template_arguments);
}

static void put_constraints(JsonWriter *w, const Request *request)
{
    put_word(w, "format", format_words[request->format]);
    if (request->format == FORMAT_SCHEMA)
        put_sealed(w, "schema", request->schema);
    if (request->format == FORMAT_GRAMMAR)
        put_bytes(w, "grammar", request->grammar);
    put_word(w, "tool_choice", tool_choice_words[request->tool_choice]);
    if (request->tool_choice == TOOLS_NAMED)
        put_str(w, "tool_name", request->tool_name);
    put_if_true(w, "single_tool_call", request->single_tool_call);
    put_if_true(w, "inline_reasoning", request->inline_reasoning);
    if (request->reasoning_budget != REASONING_UNLIMITED)
        put_count(w, "reasoning_budget", (size_t)request->reasoning_budget);
}

static void put_sampling(JsonWriter *w, const Request *request)
{
    for (Setting setting = 0; setting < SETTING_COUNT; setting++)
        put_text(w, setting_name(setting), sampling_text(&request->sampling, setting).text);
    put_count(w, "choice", request->choice);
    put_if_true(w, "ignore_eos", request->ignore_eos);
    if (!request->bias_count)
        return;
    open_array(w, "logit_bias");
    for (size_t i = 0; i < request->bias_count; i++) {
        json_begin_array(w);
        json_write_i64(w, request->biases[i].token);
        json_write_cstr(w, logit_bias_text(request->biases[i]).text);
        json_end_array(w);
    }
    json_end_array(w);
}

static void put_limits(JsonWriter *w, const Request *request)
{
    put_signed(w, "max_tokens", MIN(request->max_tokens, INT32_MAX));
    if (request->stop_count) {
        open_array(w, "stop");
        for (size_t i = 0; i < request->stop_count; i++)
            json_write_string(w, request->stops[i]);
        json_end_array(w);
    }
    if (request->logprobs == LOGPROBS_OFF)
        return;
    put_signed(w, "logprobs", request->logprobs);
    put_if_true(w, "score_prompt", request->score_prompt);
}

static void put_encoder_inputs(JsonWriter *w, const Request *request)
{
    const EncoderRequest *asked = &request->encoder;
    if (request->kind == PROMPT_RERANK)
        put_bytes(w, "query", asked->query);
    open_array(w, "inputs");
    for (const EncoderInput *input = asked->inputs; input < asked->inputs + asked->count; input++) {
        if (!input->ids.ids || request->kind == PROMPT_RERANK) {
            write_bytes(w, input->text);
            continue;
        }
        json_begin_array(w);
        write_ids(w, input->ids.ids, input->ids.count);
        json_end_array(w);
    }
    json_end_array(w);
    put_if_true(w, "truncate", asked->truncate);
    if (request->kind == PROMPT_RERANK)
        return;
    if (asked->dimensions)
        put_count(w, "dimensions", asked->dimensions);
    put_if_true(w, "unnormalized", asked->unnormalized);
}

static void put_about(JsonWriter *w, const Target *target, const ReceiptLabel *label, size_t index)
{
    char host[HOST_NAME_SIZE];
    os_host_name(host);
    put_unless_empty(w, "id", label->id);
    put_count(w, "index", label->index + index);
    put_unless_empty(w, "model", label->model);
    put_unless_empty(w, "route", label->route);
    put_signed(w, "time", label->time);
    put_text(w, "host", host);
    put_text(w, "engine", ENGINE_VERSION);
    const Instance *instance = target->model->instance;
    if (!instance)
        return;
    const InstanceInfo *info = instance_info(instance);
    put_text(w, "kernels", info->kernels);
    if (gpu_plan_has_work(&info->gpu) && !instance_gpu_failed(instance)) {
        put_text(w, "gpu", info->gpu.name);
        put_count(w, "gpu_layers", info->gpu.layers);
    }
}

/* Four sealed texts and the setup itself each double as they grow, leaving their copies behind. */
bool record_write(const Target *target, const Request *request, size_t index, JobRecord *out,
                  Refusal *refusal)
{
    const ReceiptLabel *label = request->receipt;
    if (!reserve_or_refuse(&out->mem, 12 * label->max_bytes + MIB, refusal))
        return false;
    Buffer about = buffer_make(&out->mem, ABOUT_MAX);
    put_about(&(JsonWriter){ .out = &about }, target, label, index);
    ASSERT(!about.overflow);

    Buffer setup = buffer_make(&out->mem, label->max_bytes);
    JsonWriter w = { .out = &setup };
    record_put_identity(&w, &target->model->identity);
    put_count(&w, "context", request_context(target, request));
    open_object(&w, "request");
    put_prompt(&w, request);
    if (request_encodes(request)) {
        put_encoder_inputs(&w, request);
    } else {
        put_constraints(&w, request);
        put_sampling(&w, request);
        put_limits(&w, request);
    }
    json_end_object(&w);
    out->about = buffer_str(&about);
    out->setup = buffer_str(&setup);
    out->kept = label->kept;
    return !setup.overflow ||
           refuse(refusal, REFUSAL_INVALID, NULL,
                  "the request is too large for a receipt: the limit is %zu bytes for each choice",
                  label->max_bytes);
}

bool record_fingerprint(const ModelIdentity *identity, Fingerprint *out, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, 4 * IDENTITY_MAX + canonical_bound(IDENTITY_MAX), err))
        return false;
    Buffer text = buffer_make(&mem, IDENTITY_MAX);
    JsonWriter w = { .out = &text };
    json_begin_object(&w);
    record_put_identity(&w, identity);
    json_end_object(&w);
    Json parsed;
    uint8_t hash[SHA256_BYTES];
    bool ok = json_parse(buffer_str(&text), &mem, &parsed, err) &&
              canonical_hash(&parsed, NULL, &mem, hash, err);
    arena_destroy(&mem);
    if (!ok)
        return false;
    *out = (Fingerprint){ "fp_" };
    format_hex(out->text + STR("fp_").len, hash, (sizeof out->text - sizeof "fp_") / 2);
    return true;
}
