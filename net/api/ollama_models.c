/* /api/tags, /api/ps and /api/show, from the files' metadata: none of them loads a model. */
#include "gguf/mix.h"
#include "net/api/fields.h"
#include "net/api/model_facts.h"
#include "net/api/ollama.h"
#include "net/api/put.h"
#include "rt/decimal.h"
#include "rt/format.h"
#include "rt/str.h"
#include "tok/reply/format.h"

enum {
    SHORT_ARRAY = 8,    /* a longer one in model_info is null, unless the client asks for all */
    TALLIED_TYPES = 64, /* every tensor type that has a name is below this */
    SETTING_DECIMALS = 6,
};

/* A model is not unloaded by the clock. Clients show a date this far off as "Forever". */
#define NEVER "2200-01-01T00:00:00Z"
/* Clients cut twelve characters from a digest without looking at its length. */
#define DIGEST_NOT_KNOWN "0000000000000000000000000000000000000000000000000000000000000000"

/* ---- What the file says ---- */

/* Empty if it is absent or no string. */
static Str metadata_text(const Gguf *file, const char *key)
{
    Str text = STR("");
    return gguf_get_string(file, key, GGUF_OPTIONAL, &text, &(Error){ 0 }) ? text : STR("");
}

/* 0 if it is absent or no count. */
static uint64_t architecture_count(const Gguf *file, const char *name)
{
    char key[128];
    format_text(key, sizeof key, "%.*s.%s", STR_ARG(metadata_text(file, "general.architecture")),
                name);
    int64_t count = 0;
    bool ok = gguf_get_int(file, key, GGUF_OPTIONAL, 0, INT64_MAX, &count, &(Error){ 0 });
    return ok ? (uint64_t)count : 0;
}

/* Stops at 2^56, so that it can be scaled by 100. */
static uint64_t parameter_count(const Gguf *file)
{
    uint64_t count = 0;
    for (size_t i = 0; i < gguf_tensor_count(file); i++)
        count = MIN(count + gguf_tensor_at(file, i)->values, UINT64_C(1) << 56);
    return count;
}

/* The mix that the file names, or else the type that fills most of it. */
static const char *quantization_name(const Gguf *file)
{
    Error ignored;
    int64_t file_type;
    bool named =
        gguf_get_int(file, "general.file_type", GGUF_REQUIRED, 0, UINT32_MAX, &file_type, &ignored);
    for (Str names = STR(MIX_NAMES); named && names.len;) {
        char name[16];
        Str next = str_take_until(&names, ' ');
        format_text(name, sizeof name, "%.*s", STR_ARG(next));
        const Mix *mix;
        if (mix_find(name, &mix, &ignored) && mix->file_type == file_type)
            return mix->name;
    }
    uint64_t bytes[TALLIED_TYPES] = { 0 };
    GgufType commonest = GGUF_F32;
    for (size_t i = 0; i < gguf_tensor_count(file); i++) {
        const GgufTensor *tensor = gguf_tensor_at(file, i);
        if ((size_t)tensor->type >= TALLIED_TYPES)
            continue;
        bytes[tensor->type] += tensor->bytes;
        if (bytes[tensor->type] > bytes[commonest])
            commonest = tensor->type;
    }
    return gguf_type_info(commonest)->name;
}

/* Editors fill their prompts up to this, so it is what we serve and not what was trained. */
static uint64_t context_length(const Catalog *catalog, const Served *served)
{
    size_t context = catalog_state(catalog, served).context;
    return context ? context : architecture_count(served->card.file, "context_length");
}

/* ---- What the three routes share ---- */

/* As in "1.7B", "134.52M" and "310K". */
static void put_parameter_size(JsonWriter *w, unsigned long long count)
{
    char text[32];
    unsigned long long tenths_b = (count + 50000000) / 100000000;
    unsigned long long hundredths_m = (count + 5000) / 10000;
    if (count >= 1000000000)
        format_text(text, sizeof text, "%llu.%lluB", tenths_b / 10, tenths_b % 10);
    else if (count >= 1000000)
        format_text(text, sizeof text, "%llu.%02lluM", hundredths_m / 100, hundredths_m % 100);
    else
        format_text(text, sizeof text, "%lluK", (count + 500) / 1000);
    put_text(w, "parameter_size", text);
}

static void put_details(JsonWriter *w, const Catalog *catalog, const Served *served)
{
    const Gguf *file = served->card.file;
    Str family = metadata_text(file, "general.architecture");
    open_object(w, "details");
    put_text(w, "parent_model", "");
    put_text(w, "format", "gguf");
    put_str(w, "family", family);
    open_array(w, "families");
    json_write_string(w, family);
    json_end_array(w);
    put_parameter_size(w, parameter_count(file));
    put_text(w, "quantization_level", quantization_name(file));
    put_count(w, "context_length", context_length(catalog, served));
    put_count(w, "embedding_length", architecture_count(file, "embedding_length"));
    json_end_object(w);
}

static void put_capabilities(JsonWriter *w, const Served *served)
{
    const ModelCard *card = &served->card;
    ReplyFormat format = card->template.len ? reply_format_of_source(card->template)
                                            : reply_format_of_file(card->file);
    open_array(w, "capabilities");
    Pooling pooling = pooling_of_file(card->file);
    json_write_cstr(w, pooling == POOLING_RANK ? "rerank" : pooling ? "embedding" : "completion");
    if (format.calls && !pooling)
        json_write_cstr(w, "tools");
    if (format.thinks && !pooling)
        json_write_cstr(w, "thinking");
    json_end_array(w);
}

/* ---- The lists ---- */

static void write_listed(JsonWriter *w, const Catalog *catalog, const Served *served, bool running)
{
    ModelState state = catalog_state(catalog, served);
    if (running && !state.loaded)
        return;
    /* Some clients add the tag themselves, and then look for the result in this list. */
    char name[MAX_MODEL_NAME + sizeof ":latest"];
    format_text(name, sizeof name, "%.*s%s", STR_ARG(served->name),
                str_find_byte(served->name, ':') == STR_NOT_FOUND ? ":latest" : "");
    const char *digest = card_sha256(&served->card);

    json_begin_object(w);
    put_text(w, "name", name);
    put_text(w, "model", name);
    put_text(w, "digest", digest ? digest : DIGEST_NOT_KNOWN);
    put_details(w, catalog, served);
    if (running) {
        put_count(w, "size", state.bytes);
        put_count(w, "size_vram", state.gpu_failed ? 0 : state.video_bytes);
        put_count(w, "context_length", state.context);
        put_text(w, "expires_at", NEVER);
    } else {
        put_count(w, "size", gguf_total_size(served->card.file));
        ollama_put_time(w, "modified_at", served->card.created);
        put_capabilities(w, served);
    }
    json_end_object(w);
}

static bool list_models(const Catalog *catalog, bool running, Buffer *out)
{
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    open_array(&w, "models");
    for (size_t i = 0; i < catalog_count(catalog); i++)
        write_listed(&w, catalog, catalog_at(catalog, i), running);
    json_end_array(&w);
    json_end_object(&w);
    buffer_append_byte(out, '\n');
    return true;
}

bool ollama_answer_tags(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    return list_models(lookup->catalog, false, out);
}

bool ollama_answer_ps(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    return list_models(lookup->catalog, true, out);
}

/* ---- /api/show ---- */

static void write_scalar(JsonWriter *w, const GgufArray *values, size_t index)
{
    GgufValueType type = values->type;
    if (type == GGUF_VALUE_F32 || type == GGUF_VALUE_F64) {
        DecimalText number = type == GGUF_VALUE_F32 ? decimal_from_f32(gguf_f32_at(values, index))
                                                    : decimal_from_f64(gguf_bits_at(values, index));
        bool finite = ascii_is_digit((uint8_t)number.text[number.len - 1]);
        json_write_raw(w, finite ? decimal_str(&number) : STR("null"));
    } else if (type == GGUF_VALUE_STRING) {
        json_write_string(w, values->strings[index]);
    } else if (type == GGUF_VALUE_BOOL) {
        json_write_bool(w, gguf_bits_at(values, index) != 0);
    } else if (type == GGUF_VALUE_U64) {
        json_write_u64(w, gguf_bits_at(values, index));
    } else {
        json_write_i64(w, gguf_int_at(values, index));
    }
}

static void put_entry(JsonWriter *w, const GgufEntry *entry, bool verbose)
{
    const GgufArray *values = &entry->value;
    json_write_key_str(w, entry->key);
    if (!entry->is_array) {
        write_scalar(w, values, 0);
    } else if (values->type == GGUF_VALUE_ARRAY || (values->count > SHORT_ARRAY && !verbose)) {
        json_write_null(w);
    } else {
        json_begin_array(w);
        for (size_t i = 0; i < values->count; i++)
            write_scalar(w, values, i);
        json_end_array(w);
    }
}

static void put_model_info(JsonWriter *w, const Incoming *in, bool verbose)
{
    const Gguf *file = in->served->card.file;
    char context_key[128];
    format_text(context_key, sizeof context_key, "%.*s.context_length",
                STR_ARG(metadata_text(file, "general.architecture")));
    open_object(w, "model_info");
    put_count(w, "general.parameter_count", parameter_count(file));
    put_count(w, context_key, context_length(in->catalog, in->served));
    for (size_t i = 0; i < gguf_entry_count(file); i++) {
        const GgufEntry *entry = gguf_entry_at(file, i);
        if (!str_equal_c(entry->key, "general.parameter_count") &&
            !str_equal_c(entry->key, context_key) &&
            !str_starts_with(entry->key, STR("tokenizer.chat_template")))
            put_entry(w, entry, verbose);
    }
    json_end_object(w);
}

static void put_tensors(JsonWriter *w, const Gguf *file)
{
    open_array(w, "tensors");
    for (size_t i = 0; i < gguf_tensor_count(file); i++) {
        const GgufTensor *tensor = gguf_tensor_at(file, i);
        json_begin_object(w);
        put_text(w, "name", tensor->name);
        put_text(w, "type", gguf_type_info(tensor->type)->name);
        open_array(w, "shape");
        for (size_t dim = 0; dim < tensor->dim_count; dim++)
            json_write_u64(w, tensor->dims[dim]);
        json_end_array(w);
        json_end_object(w);
    }
    json_end_array(w);
}

static void print_fraction(Buffer *out, const char *prefix, Setting setting, int64_t value)
{
    DecimalText number = decimal_from_fixed(value, SETTING_BITS, SETTING_DECIMALS);
    while (number.text[number.len - 1] == '0')
        number.len--;
    number.len -= number.text[number.len - 1] == '.';
    buffer_printf(out, "%s%s %.*s\n", prefix, setting_name(setting), STR_ARG(decimal_str(&number)));
}

/* The defaults for `options`, one to a line. */
static void print_parameters(Buffer *out, const char *prefix, const Incoming *in)
{
    const Request *defaults = &in->served->defaults;
    const Sampling *sampling = &defaults->sampling;
    buffer_printf(out, "%snum_ctx %llu\n", prefix,
                  (unsigned long long)context_length(in->catalog, in->served));
    if (defaults->max_tokens != MAX_TOKENS_UNLIMITED)
        buffer_printf(out, "%snum_predict %lld\n", prefix, (long long)defaults->max_tokens);
    print_fraction(out, prefix, SETTING_TEMPERATURE, sampling->temperature);
    buffer_printf(out, "%stop_k %lld\n", prefix, (long long)sampling->top_k);
    print_fraction(out, prefix, SETTING_TOP_P, sampling->top_p);
    print_fraction(out, prefix, SETTING_MIN_P, sampling->min_p);
    print_fraction(out, prefix, SETTING_REPEAT_PENALTY, sampling->repeat_penalty);
    for (size_t i = 0; i < defaults->stop_count; i++) {
        buffer_printf(out, "%sstop ", prefix);
        json_quote(out, defaults->stops[i]);
        buffer_append_byte(out, '\n');
    }
}

static bool put_settings(JsonWriter *w, const Incoming *in)
{
    Buffer text = buffer_make(in->keep, SIZE_MAX);
    print_parameters(&text, "", in);
    size_t parameters_len = text.len;
    buffer_printf(&text, "FROM %.*s\n", STR_ARG(in->served->name));
    print_parameters(&text, "PARAMETER ", in);
    put_str(w, "parameters", str_trim(str_slice(buffer_str(&text), 0, parameters_len)));
    put_str(w, "modelfile", str_skip(buffer_str(&text), parameters_len));
    return !text.overflow;
}

static ModelNeed show_model(const Json *body, Str *name)
{
    *name = json_text(json_get(body, "model"));
    if (!name->len)
        *name = json_text(json_get(body, "name"));
    return NEED_LISTED;
}

static bool read_show(const Incoming *in, Call *out, ApiError *error)
{
    const Gguf *file = in->served->card.file;
    const Json *name;
    bool verbose = false;
    if (!field_of_type(in->body, "model", JSON_STRING, &name, error) ||
        !field_of_type(in->body, "name", JSON_STRING, &name, error) ||
        !field_bool(in->body, "verbose", &verbose, error))
        return false;
    JsonWriter w = { .out = &out->direct.body };
    json_begin_object(&w);
    if (!put_settings(&w, in))
        return api_no_memory(error);
    put_str(&w, "license", metadata_text(file, "general.license"));
    put_str(&w, "template", card_template(&in->served->card));
    put_details(&w, in->catalog, in->served);
    put_model_info(&w, in, verbose);
    put_tensors(&w, file);
    put_capabilities(&w, in->served);
    ollama_put_time(&w, "modified_at", in->served->card.created);
    json_end_object(&w);
    buffer_append_byte(w.out, '\n');
    return true;
}

const Dialect ollama_show = { .choose_model = show_model, .read = read_show };
