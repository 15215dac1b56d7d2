#include "int/model/adapters.h"

#include "kernels/value.h"
#include "rt/json_put.h"
#include "rt/str.h"

enum { MAX_SCALE = 1024 };

static bool check_kind(const Gguf *file, Error *err)
{
    Str kind = { 0 };
    if (!gguf_get_string(file, "adapter.type", GGUF_OPTIONAL, &kind, err))
        return false;
    if (!kind.len)
        return fail(err, "this is %sno LoRA adapter: it lacks adapter.type",
                    gguf_check_runnable(file, err) ? "a whole model, and " : "");
    if (!str_equal_c(kind, "lora"))
        return fail(err, "adapter.type '%.*s' is not supported, only lora", STR_ARG(kind));
    if (gguf_has(file, "adapter.alora.invocation_tokens"))
        return fail(err, "an activated LoRA (adapter.alora.invocation_tokens) is not supported");
    return gguf_tensor_count(file) || fail(err, "the adapter has no tensors");
}

bool adapter_from_file(Gguf *file, const char *path, Adapter *out, Error *err)
{
    *out = (Adapter){ .scale_q28 = INT64_C(1) << VALUE_FRACTION_BITS, .file = file, .path = path };
    return (check_kind(file, err) || fail(err, "%s: %s", path, err->text)) &&
           gguf_sha256(file, NULL, out->sha256, err);
}

bool adapter_open(const char *path, Adapter *out, Error *err)
{
    Gguf *file;
    if (!gguf_open(path, &file, err))
        return false;
    if (adapter_from_file(file, path, out, err))
        return true;
    gguf_close(file);
    return false;
}

bool adapter_check_unchanged(const Adapter *adapter, Error *err)
{
    uint8_t now[SHA256_BYTES];
    return gguf_sha256(adapter->file, NULL, now, err) &&
           (!memcmp(now, adapter->sha256, sizeof now) ||
            fail(err, "%s has changed since it was opened", adapter->path));
}

bool adapter_scale_parse(Str text, int64_t *scale_q28, Error *err)
{
    return (decimal_to_fixed(text, VALUE_FRACTION_BITS, scale_q28) == DECIMAL_OK &&
            magnitude(*scale_q28) <= (uint64_t)MAX_SCALE << VALUE_FRACTION_BITS) ||
           fail(err, "the scale must be a number from -%d to %d, not '%.*s'", MAX_SCALE, MAX_SCALE,
                STR_ARG(text));
}

DecimalText adapter_scale_text(int64_t scale_q28)
{
    return decimal_from_fixed_shortest(scale_q28, VALUE_FRACTION_BITS);
}

AdapterLabel adapter_label(const Adapter *adapter)
{
    AdapterLabel label;
    char hex[SHA256_HEX_SIZE];
    format_hex(hex, adapter->sha256, SHA256_BYTES);
    format_text(label.text, sizeof label.text, "%s*%s", hex,
                adapter_scale_text(adapter->scale_q28).text);
    return label;
}

void adapters_put(JsonWriter *w, const Adapters *adapters)
{
    if (!adapters->count)
        return;
    open_array(w, "adapters");
    for (size_t i = 0; i < adapters->count; i++) {
        json_begin_object(w);
        put_sha256(w, "sha256", adapters->items[i].sha256);
        put_text(w, "scale", adapter_scale_text(adapters->items[i].scale_q28).text);
        json_end_object(w);
    }
    json_end_array(w);
}

static int compare(const Adapter *a, const Adapter *b)
{
    int order = memcmp(a->sha256, b->sha256, SHA256_BYTES);
    return order ? order : (a->scale_q28 > b->scale_q28) - (a->scale_q28 < b->scale_q28);
}

bool adapters_add(Adapters *adapters, const Adapter *adapter, Error *err)
{
    if (adapters->count == MAX_ADAPTERS)
        return fail(err, "more than %d adapters are not supported", MAX_ADAPTERS);
    size_t at = adapters->count++;
    for (; at && compare(&adapters->items[at - 1], adapter) > 0; at--)
        adapters->items[at] = adapters->items[at - 1];
    adapters->items[at] = *adapter;
    return true;
}

bool adapters_equal(const Adapters *a, const Adapters *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = !compare(&a->items[i], &b->items[i]);
    return equal;
}

const Adapter *adapters_find_files(Adapters *adapters, const Adapter *candidates, size_t count)
{
    for (Adapter *adapter = adapters->items; adapter < adapters->items + adapters->count;
         adapter++) {
        size_t i = 0;
        while (i < count && memcmp(candidates[i].sha256, adapter->sha256, SHA256_BYTES) != 0)
            i++;
        if (i == count)
            return adapter;
        adapter->file = candidates[i].file;
        adapter->path = candidates[i].path;
    }
    return NULL;
}
