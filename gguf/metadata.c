/* Typed access to the metadata entries. */
#include "gguf/part.h"
#include "rt/fixed/ieee.h"
#include "rt/sort.h"
#include "rt/str.h"

typedef enum { KIND_INTEGER, KIND_FLOAT, KIND_BOOL, KIND_STRING, KIND_ARRAY } Kind;

static const char *const kind_names[] = { "integer", "floating-point number", "boolean", "string" };

static const struct {
    const char *name;
    Kind kind;
    uint8_t bytes;
    bool is_signed;
} value_types[GGUF_VALUE_TYPES] = {
    [GGUF_VALUE_U8] = { "u8", KIND_INTEGER, 1, false },
    [GGUF_VALUE_I8] = { "i8", KIND_INTEGER, 1, true },
    [GGUF_VALUE_U16] = { "u16", KIND_INTEGER, 2, false },
    [GGUF_VALUE_I16] = { "i16", KIND_INTEGER, 2, true },
    [GGUF_VALUE_U32] = { "u32", KIND_INTEGER, 4, false },
    [GGUF_VALUE_I32] = { "i32", KIND_INTEGER, 4, true },
    [GGUF_VALUE_U64] = { "u64", KIND_INTEGER, 8, false },
    [GGUF_VALUE_I64] = { "i64", KIND_INTEGER, 8, true },
    [GGUF_VALUE_F32] = { "f32", KIND_FLOAT, 4, true },
    [GGUF_VALUE_F64] = { "f64", KIND_FLOAT, 8, true },
    [GGUF_VALUE_BOOL] = { "bool", KIND_BOOL, 1, false },
    [GGUF_VALUE_STRING] = { "string", KIND_STRING, 0, false },
    [GGUF_VALUE_ARRAY] = { "array", KIND_ARRAY, 0, false },
};

const char *gguf_value_type_name(GgufValueType type)
{
    return value_types[type].name;
}

size_t gguf_value_bytes(GgufValueType type)
{
    return value_types[type].bytes;
}

uint64_t gguf_bits_at(const GgufArray *array, size_t index)
{
    size_t width = gguf_value_bytes(array->type);
    ASSERT(width && index < array->count);
    uint64_t bits = 0;
    for (size_t i = 0; i < width; i++)
        bits |= (uint64_t)array->packed[index * width + i] << 8 * i;
    return bits;
}

int64_t gguf_int_at(const GgufArray *array, size_t index)
{
    ASSERT(value_types[array->type].kind == KIND_INTEGER);
    uint64_t bits = gguf_bits_at(array, index);
    if (!value_types[array->type].is_signed)
        return (int64_t)MIN(bits, (uint64_t)INT64_MAX);
    uint64_t sign = (uint64_t)1 << ((8 * gguf_value_bytes(array->type) - 1) & 63);
    return (int64_t)((bits ^ sign) - sign);
}

static uint32_t f32_from_f64(uint64_t bits)
{
    enum { FRACTION_BITS = 52, NOT_FINITE = 0x7ff, BIAS = 1023 };
    uint32_t sign = ieee_sign(IEEE_F32, bits >> 63);
    int64_t one = INT64_C(1) << FRACTION_BITS, fraction = (int64_t)bits & (one - 1);
    int32_t field = (int32_t)(bits >> FRACTION_BITS & NOT_FINITE);
    if (field == NOT_FINITE)
        return sign | ieee_infinity(IEEE_F32) | (fraction != 0);
    /* A subnormal has no leading one, but it rounds to zero with or without. */
    return sign | ieee_encode(IEEE_F32, one + fraction, field - BIAS - FRACTION_BITS);
}

uint32_t gguf_f32_at(const GgufArray *array, size_t index)
{
    ASSERT(value_types[array->type].kind == KIND_FLOAT);
    uint64_t bits = gguf_bits_at(array, index);
    return array->type == GGUF_VALUE_F32 ? (uint32_t)bits : f32_from_f64(bits);
}

static int compare_keys(const void *a, const void *b, void *context)
{
    const GgufEntry *entries = context;
    return str_compare(entries[*(const uint32_t *)a].key, entries[*(const uint32_t *)b].key);
}

bool gguf_index_entries(Gguf *gguf, Error *err)
{
    uint32_t *order = ARENA_ARRAY(&gguf->mem, uint32_t, gguf->entry_count);
    if (!order)
        return fail(err, "%zu metadata keys are too many", gguf->entry_count);
    for (uint32_t i = 0; i < gguf->entry_count; i++)
        order[i] = i;
    sort(order, gguf->entry_count, sizeof *order, compare_keys, gguf->entries);
    for (size_t i = 1; i < gguf->entry_count; i++)
        if (!compare_keys(&order[i - 1], &order[i], gguf->entries))
            return fail(err, "a metadata key appears twice: %.*s",
                        STR_ARG(gguf->entries[order[i]].key));
    gguf->entries_by_key = order;
    return true;
}

size_t gguf_entry_count(const Gguf *gguf)
{
    return gguf->entry_count;
}

const GgufEntry *gguf_entry_at(const Gguf *gguf, size_t index)
{
    ASSERT(index < gguf->entry_count);
    return &gguf->entries[index];
}

const GgufEntry *gguf_find_entry(const Gguf *gguf, const char *key)
{
    for (size_t low = 0, high = gguf->entry_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const GgufEntry *entry = &gguf->entries[gguf->entries_by_key[middle]];
        int order = str_compare(str_from_c(key), entry->key);
        if (!order)
            return entry;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

bool gguf_has(const Gguf *gguf, const char *key)
{
    return gguf_find_entry(gguf, key) != NULL;
}

/* Leaves *out alone if an optional key is absent. */
static bool get(const Gguf *gguf, const char *key, GgufNeed need, Kind kind, bool is_array,
                GgufArray *out, Error *err)
{
    const GgufEntry *entry = gguf_find_entry(gguf, key);
    if (!entry)
        return need == GGUF_OPTIONAL || fail(err, "metadata %s is missing", key);
    if (entry->is_array != is_array || value_types[entry->value.type].kind != kind)
        return fail(err, "metadata %s should be %s %s%s, but it is %s%s", key,
                    is_array ? "an array of" : "one", kind_names[kind], is_array ? "s" : "",
                    entry->is_array ? "an array of " : "of type ",
                    value_types[entry->value.type].name);
    *out = entry->value;
    return true;
}

static bool int_in_range(const GgufArray *array, size_t index, const char *key, int64_t min,
                         int64_t max, int64_t *out, Error *err)
{
    int64_t value = gguf_int_at(array, index);
    if (array->type == GGUF_VALUE_U64 && gguf_bits_at(array, index) > INT64_MAX)
        return fail(err, "metadata %s is %llu, which is too large", key,
                    (unsigned long long)gguf_bits_at(array, index));
    if (value < min || value > max)
        return fail(err, "metadata %s is %lld, outside %lld to %lld", key, (long long)value,
                    (long long)min, (long long)max);
    *out = value;
    return true;
}

bool gguf_get_int(const Gguf *gguf, const char *key, GgufNeed need, int64_t min, int64_t max,
                  int64_t *out, Error *err)
{
    GgufArray value = { 0 };
    return get(gguf, key, need, KIND_INTEGER, false, &value, err) &&
           (!value.count || int_in_range(&value, 0, key, min, max, out, err));
}

bool gguf_get_layer_ints(const Gguf *gguf, const char *key, GgufNeed need, int64_t min, int64_t max,
                         size_t layers, int64_t *out, Error *err)
{
    const GgufEntry *entry = gguf_find_entry(gguf, key);
    bool per_layer = entry && entry->is_array;
    GgufArray values = { 0 };
    if (!get(gguf, key, need, KIND_INTEGER, per_layer, &values, err))
        return false;
    if (per_layer && values.count != layers)
        return fail(err, "metadata %s has %zu values for %zu layers", key, values.count, layers);
    for (size_t i = 0; entry && i < layers; i++)
        if (!int_in_range(&values, per_layer ? i : 0, key, min, max, &out[i], err))
            return false;
    return true;
}

bool gguf_get_bool(const Gguf *gguf, const char *key, GgufNeed need, bool *out, Error *err)
{
    GgufArray value = { 0 };
    if (!get(gguf, key, need, KIND_BOOL, false, &value, err))
        return false;
    if (value.count && value.packed[0] > 1)
        return fail(err, "metadata %s is a boolean of value %u", key, value.packed[0]);
    if (value.count)
        *out = value.packed[0];
    return true;
}

bool gguf_get_string(const Gguf *gguf, const char *key, GgufNeed need, Str *out, Error *err)
{
    GgufArray value = { 0 };
    if (!get(gguf, key, need, KIND_STRING, false, &value, err))
        return false;
    if (value.count)
        *out = value.strings[0];
    return true;
}

bool gguf_get_f32(const Gguf *gguf, const char *key, GgufNeed need, uint32_t *bits, Error *err)
{
    GgufArray value = { 0 };
    if (!get(gguf, key, need, KIND_FLOAT, false, &value, err))
        return false;
    if (value.count)
        *bits = gguf_f32_at(&value, 0);
    return true;
}

bool gguf_get_strings(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out, Error *err)
{
    return get(gguf, key, need, KIND_STRING, true, out, err);
}

bool gguf_get_ints(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out, Error *err)
{
    return get(gguf, key, need, KIND_INTEGER, true, out, err);
}

bool gguf_get_f32s(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out, Error *err)
{
    return get(gguf, key, need, KIND_FLOAT, true, out, err);
}
