#include "gguf/writer.h"

#include "gguf/new_file.h"
#include "gguf/part.h"
#include "rt/str.h"

#define WRITER_ARENA_BYTES (512 * MIB)

enum { WRITTEN_VERSION = 3 };

struct GgufWriter {
    Arena mem;
    Buffer entries, tensors; /* as they will be in the file */
    Buffer sizes;            /* a u64 for each tensor: its bytes */
    uint64_t entry_count, tensor_count, data_size;

    Buffer *out_buffer;
    NewFile draft;
    uint64_t written;
    Str sizes_left;
    uint64_t tensor_left; /* bytes of the current tensor still to come */
};

bool gguf_writer_create(GgufWriter **out, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, WRITER_ARENA_BYTES, err))
        return false;
    GgufWriter *writer = ARENA_NEW(&mem, GgufWriter);
    ASSERT(writer);
    writer->mem = mem;
    writer->entries = writer->tensors = writer->sizes = buffer_make(&writer->mem, SIZE_MAX);
    *out = writer;
    return true;
}

void gguf_writer_destroy(GgufWriter *writer)
{
    if (!writer)
        return;
    new_file_abandon(&writer->draft);
    Arena mem = writer->mem;
    arena_destroy(&mem);
}

static void append_number(Buffer *out, uint64_t bits, size_t width)
{
    uint8_t *bytes = buffer_extend(out, width);
    for (size_t i = 0; bytes && i < width; i++)
        bytes[i] = (uint8_t)(bits >> 8 * i);
}

static void append_string(Buffer *out, Str text)
{
    append_number(out, text.len, 8);
    buffer_append(out, text);
}

static void append_values(Buffer *out, const GgufArray *values, bool is_array)
{
    if (is_array) {
        append_number(out, values->type, 4);
        append_number(out, values->count, 8);
    }
    if (values->type == GGUF_VALUE_STRING)
        for (size_t i = 0; i < values->count; i++)
            append_string(out, values->strings[i]);
    else if (values->type == GGUF_VALUE_ARRAY)
        for (size_t i = 0; i < values->count; i++)
            append_values(out, &values->arrays[i], true);
    else
        buffer_append(out,
                      str_make(values->packed, values->count * gguf_value_bytes(values->type)));
}

void gguf_put_entry(GgufWriter *writer, const GgufEntry *entry)
{
    append_string(&writer->entries, entry->key);
    append_number(&writer->entries, entry->is_array ? GGUF_VALUE_ARRAY : entry->value.type, 4);
    append_values(&writer->entries, &entry->value, entry->is_array);
    writer->entry_count++;
}

static void put(GgufWriter *writer, const char *key, bool is_array, GgufArray value)
{
    gguf_put_entry(writer, &(GgufEntry){ str_from_c(key), is_array, value });
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

void gguf_put_scalar(GgufWriter *writer, const char *key, GgufValueType type, uint64_t bits)
{
    put(writer, key, false, (GgufArray){ .type = type, .count = 1, .packed = (uint8_t *)&bits });
}

void gguf_put_u32(GgufWriter *writer, const char *key, uint32_t value)
{
    gguf_put_scalar(writer, key, GGUF_VALUE_U32, value);
}

void gguf_put_f32(GgufWriter *writer, const char *key, uint32_t bits)
{
    gguf_put_scalar(writer, key, GGUF_VALUE_F32, bits);
}

void gguf_put_bool(GgufWriter *writer, const char *key, bool value)
{
    gguf_put_scalar(writer, key, GGUF_VALUE_BOOL, value);
}

void gguf_put_string(GgufWriter *writer, const char *key, Str value)
{
    put(writer, key, false,
        (GgufArray){ .type = GGUF_VALUE_STRING, .count = 1, .strings = &value });
}

void gguf_put_strings(GgufWriter *writer, const char *key, const Str *items, size_t count)
{
    put(writer, key, true,
        (GgufArray){ .type = GGUF_VALUE_STRING, .count = count, .strings = items });
}

void gguf_put_numbers(GgufWriter *writer, const char *key, GgufValueType type, const void *items,
                      size_t count)
{
    put(writer, key, true, (GgufArray){ .type = type, .count = count, .packed = items });
}

void gguf_put_tensor(GgufWriter *writer, const char *name, GgufType type, size_t dim_count,
                     const uint64_t *dims)
{
    append_string(&writer->tensors, str_from_c(name));
    append_number(&writer->tensors, dim_count, 4);
    uint64_t values = 1;
    for (size_t i = 0; i < dim_count; i++) {
        append_number(&writer->tensors, dims[i], 8);
        values *= dims[i];
    }
    append_number(&writer->tensors, type, 4);
    append_number(&writer->tensors, writer->data_size, 8);
    uint64_t bytes = gguf_row_bytes(type, values);
    append_number(&writer->sizes, bytes, 8);
    writer->data_size += round_up(bytes, GGUF_DEFAULT_ALIGNMENT);
    writer->tensor_count++;
}

static bool emit(GgufWriter *writer, Str bytes, Error *err)
{
    writer->written += bytes.len;
    if (!writer->out_buffer)
        return os_file_write(writer->draft.file, bytes.ptr, bytes.len, err);
    buffer_append(writer->out_buffer, bytes);
    return !writer->out_buffer->overflow || fail(err, "the GGUF file does not fit its buffer");
}

static bool emit_padding(GgufWriter *writer, Error *err)
{
    static const uint8_t zeros[GGUF_DEFAULT_ALIGNMENT];
    size_t len = round_up(writer->written, sizeof zeros) - writer->written;
    return emit(writer, str_make(zeros, len), err);
}

static bool emit_head(GgufWriter *writer, Error *err)
{
    if (writer->entries.overflow || writer->tensors.overflow || writer->sizes.overflow)
        return fail(err, "the metadata is too large to write");
    uint8_t storage[4 + 4 + 8 + 8];
    Buffer start = buffer_fixed(storage, sizeof storage);
    buffer_append_c(&start, "GGUF");
    append_number(&start, WRITTEN_VERSION, 4);
    append_number(&start, writer->tensor_count, 8);
    append_number(&start, writer->entry_count, 8);
    writer->sizes_left = buffer_str(&writer->sizes);
    return emit(writer, buffer_str(&start), err) &&
           emit(writer, buffer_str(&writer->entries), err) &&
           emit(writer, buffer_str(&writer->tensors), err) && emit_padding(writer, err);
}

bool gguf_writer_start_file(GgufWriter *writer, const char *path, Error *err)
{
    return new_file_start(path, &writer->mem, &writer->draft, err) && emit_head(writer, err);
}

bool gguf_writer_start_buffer(GgufWriter *writer, Buffer *out, Error *err)
{
    writer->out_buffer = out;
    return emit_head(writer, err);
}

bool gguf_write_data(GgufWriter *writer, const void *bytes, size_t len, Error *err)
{
    if (!writer->tensor_left) {
        bool another_tensor = str_take_u64le(&writer->sizes_left, &writer->tensor_left);
        ASSERT(another_tensor);
    }
    ASSERT(len <= writer->tensor_left);
    writer->tensor_left -= len;
    return emit(writer, str_make(bytes, len), err) &&
           (writer->tensor_left || emit_padding(writer, err));
}

bool gguf_writer_finish(GgufWriter *writer, Error *err)
{
    ASSERT(!writer->tensor_left && !writer->sizes_left.len);
    return writer->out_buffer || new_file_finish(&writer->draft, err);
}
