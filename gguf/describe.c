#include "gguf/describe.h"

#include "rt/decimal.h"
#include "rt/json.h"
#include "rt/sort.h"
#include "rt/str.h"
#include "rt/utf8.h"

enum { SHOWN_ITEMS = 8, SHOWN_BYTES = 100, KEY_COLUMN = 44 };

/* The tensors of one type. */
typedef struct {
    GgufType type;
    uint64_t tensors, values, bytes;
} Tally;

typedef struct {
    Tally *rows;
    size_t count;
    Tally total;
} Census;

/* A type whose layout is unknown has no size to bound its values, so sums stop at the top. */
static void add_to_tally(Tally *tally, const GgufTensor *tensor)
{
    tally->tensors++;
    tally->values = MIN(tally->values + tensor->values, (uint64_t)INT64_MAX);
    tally->bytes += tensor->bytes;
}

static Census take_census(const Gguf *gguf, Buffer *out)
{
    size_t count = gguf_tensor_count(gguf);
    uint64_t *order = ARENA_ARRAY(out->mem, uint64_t, count);
    Census census = { .rows = ARENA_ARRAY(out->mem, Tally, count) };
    out->overflow |= !order || !census.rows;
    if (!order || !census.rows)
        return census;
    for (size_t i = 0; i < count; i++)
        order[i] = (uint64_t)gguf_tensor_at(gguf, i)->type << 32 | i;
    sort_u64(order, count);
    for (size_t i = 0; i < count; i++) {
        const GgufTensor *tensor = gguf_tensor_at(gguf, (uint32_t)order[i]);
        if (!census.count || census.rows[census.count - 1].type != tensor->type)
            census.rows[census.count++].type = tensor->type;
        add_to_tally(&census.rows[census.count - 1], tensor);
        add_to_tally(&census.total, tensor);
    }
    return census;
}

/* JSON has no "inf" or "nan", so those become strings. */
static void write_float(JsonWriter *json, DecimalText number)
{
    bool finite = str_find_byte(decimal_str(&number), 'n') == STR_NOT_FOUND;
    (finite ? json_write_raw : json_write_string)(json, decimal_str(&number));
}

static void write_array(JsonWriter *json, const GgufArray *array);

static void write_item(JsonWriter *json, const GgufArray *array, size_t index)
{
    switch (array->type) {
    case GGUF_VALUE_STRING:
        json_write_string(json, array->strings[index]);
        break;
    case GGUF_VALUE_ARRAY:
        write_array(json, &array->arrays[index]);
        break;
    case GGUF_VALUE_BOOL:
        json_write_bool(json, gguf_bits_at(array, index) != 0);
        break;
    case GGUF_VALUE_F32:
        write_float(json, decimal_from_f32(gguf_f32_at(array, index)));
        break;
    case GGUF_VALUE_F64:
        write_float(json, decimal_from_f64(gguf_bits_at(array, index)));
        break;
    case GGUF_VALUE_U64:
        json_write_u64(json, gguf_bits_at(array, index));
        break;
    default:
        json_write_i64(json, gguf_int_at(array, index));
    }
}

static void write_array(JsonWriter *json, const GgufArray *array)
{
    json_begin_object(json);
    json_write_key(json, "type");
    json_write_cstr(json, gguf_value_type_name(array->type));
    json_write_key(json, "count");
    json_write_u64(json, array->count);
    json_write_key(json, "first");
    json_begin_array(json);
    for (size_t i = 0; i < MIN(array->count, (size_t)SHOWN_ITEMS); i++)
        write_item(json, array, i);
    json_end_array(json);
    json_end_object(json);
}

/* Strings are quoted as in JSON, which also keeps control characters from the terminal. */
static void print_item(Buffer *out, const GgufArray *array, size_t index)
{
    Str text = array->type == GGUF_VALUE_STRING ? array->strings[index] : (Str){ 0 };
    if (text.len <= SHOWN_BYTES) {
        write_item(&(JsonWriter){ .out = out }, array, index);
        return;
    }
    json_quote(out, str_slice(text, 0, utf8_valid_prefix(str_slice(text, 0, SHOWN_BYTES))));
    buffer_printf(out, "... (%zu bytes)", text.len);
}

static void print_entry(Buffer *out, const GgufEntry *entry)
{
    buffer_append_c(out, "  ");
    for (size_t i = 0; i < entry->key.len; i++)
        buffer_append_byte(
            out, entry->key.ptr[i] < ' ' || entry->key.ptr[i] > '~' ? '?' : entry->key.ptr[i]);
    buffer_printf(out, "%*s %s", MAX(KEY_COLUMN - (int)entry->key.len, 0), "",
                  entry->is_array ? "[" : "");
    for (size_t i = 0; i < MIN(entry->value.count, (size_t)SHOWN_ITEMS); i++) {
        buffer_append_c(out, i ? ", " : "");
        print_item(out, &entry->value, i);
    }
    if (entry->value.count > SHOWN_ITEMS)
        buffer_printf(out, ", ...] (%zu items)\n", entry->value.count);
    else
        buffer_append_c(out, entry->is_array ? "]\n" : "\n");
}

static void print_tally(Buffer *out, const char *name, const Tally *tally)
{
    buffer_printf(out, "  %-8s %8llu %14llu %14llu", name, (unsigned long long)tally->tensors,
                  (unsigned long long)tally->values, (unsigned long long)tally->bytes);
    if (tally->bytes && tally->values)
        buffer_printf(
            out, " %6s",
            decimal_from_fixed((int64_t)((tally->bytes << 15) / tally->values), 12, 2).text);
}

static void print_tensor(Buffer *out, const GgufTensor *tensor)
{
    buffer_printf(out, "  %-36s %-8s %12llu  ", tensor->name, gguf_type_info(tensor->type)->name,
                  (unsigned long long)tensor->bytes);
    for (size_t i = 0; i < MAX(tensor->dim_count, 1); i++)
        buffer_printf(out, "%s%llu", i ? " x " : "", (unsigned long long)tensor->dims[i]);
    buffer_append_byte(out, '\n');
}

void gguf_describe_text(const Gguf *gguf, bool list_tensors, Buffer *out)
{
    buffer_printf(out, "GGUF version %u, %llu bytes", gguf_version(gguf),
                  (unsigned long long)gguf_total_size(gguf));
    if (gguf_part_count(gguf) > 1)
        buffer_printf(out, " in %zu parts", gguf_part_count(gguf));
    Error kind;
    if (!gguf_check_runnable(gguf, &kind))
        buffer_printf(out, "; %s", kind.text);
    buffer_append_c(out, "\n\nMetadata:\n");
    for (size_t i = 0; i < gguf_entry_count(gguf); i++)
        print_entry(out, gguf_entry_at(gguf, i));

    Census census = take_census(gguf, out);
    buffer_printf(out, "\nTensor types:\n  %-8s %8s %14s %14s %6s\n", "type", "tensors", "values",
                  "bytes", "bits");
    for (size_t i = 0; i < census.count; i++) {
        const GgufTypeInfo *info = gguf_type_info(census.rows[i].type);
        print_tally(out, info->name, &census.rows[i]);
        if (!info->supported)
            buffer_printf(out, "  (type %u, not supported)", (unsigned)census.rows[i].type);
        buffer_append_byte(out, '\n');
    }
    print_tally(out, "all", &census.total);
    buffer_append_c(out, list_tensors
                             ? "\n\nTensors (name, type, bytes, shape with the row length first):\n"
                             : "\n");
    for (size_t i = 0; list_tensors && i < gguf_tensor_count(gguf); i++)
        print_tensor(out, gguf_tensor_at(gguf, i));
}

static void write_count(JsonWriter *json, const char *key, uint64_t count)
{
    json_write_key(json, key);
    json_write_u64(json, count);
}

static void write_census(JsonWriter *json, Census census)
{
    json_write_key(json, "tensor_types");
    json_begin_array(json);
    for (size_t i = 0; i < census.count; i++) {
        const Tally *tally = &census.rows[i];
        json_begin_object(json);
        json_write_key(json, "type");
        json_write_cstr(json, gguf_type_info(tally->type)->name);
        write_count(json, "number", tally->type);
        json_write_key(json, "supported");
        json_write_bool(json, gguf_type_info(tally->type)->supported);
        write_count(json, "tensors", tally->tensors);
        write_count(json, "values", tally->values);
        write_count(json, "bytes", tally->bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_tensors(JsonWriter *json, const Gguf *gguf)
{
    json_write_key(json, "tensors");
    json_begin_array(json);
    for (size_t i = 0; i < gguf_tensor_count(gguf); i++) {
        const GgufTensor *tensor = gguf_tensor_at(gguf, i);
        json_begin_object(json);
        json_write_key(json, "name");
        json_write_cstr(json, tensor->name);
        json_write_key(json, "type");
        json_write_cstr(json, gguf_type_info(tensor->type)->name);
        json_write_key(json, "shape");
        json_begin_array(json);
        for (size_t k = 0; k < tensor->dim_count; k++)
            json_write_u64(json, tensor->dims[k]);
        json_end_array(json);
        write_count(json, "bytes", tensor->bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void gguf_describe_json(const Gguf *gguf, bool list_tensors, Buffer *out)
{
    JsonWriter json = { .out = out };
    json_begin_object(&json);
    write_count(&json, "version", gguf_version(gguf));
    write_count(&json, "bytes", gguf_total_size(gguf));
    write_count(&json, "parts", gguf_part_count(gguf));
    json_write_key(&json, "metadata");
    json_begin_object(&json);
    for (size_t i = 0; i < gguf_entry_count(gguf); i++) {
        const GgufEntry *entry = gguf_entry_at(gguf, i);
        json_write_key_str(&json, entry->key);
        if (entry->is_array)
            write_array(&json, &entry->value);
        else
            write_item(&json, &entry->value, 0);
    }
    json_end_object(&json);
    write_census(&json, take_census(gguf, out));
    if (list_tensors)
        write_tensors(&json, gguf);
    json_end_object(&json);
    buffer_append_byte(out, '\n');
}
