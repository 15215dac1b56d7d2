#include "int/model/tensors.h"

#include "gguf/quantize.h"
#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/str.h"

#define REFUSE(t, ...) ((t)->failed = true, error_set((t)->err, __VA_ARGS__))

enum { MAX_ROWS = 1 << 24, BIAS_WHOLE_BITS = 26 };

void *tensors_alloc(Tensors *t, size_t count, size_t size)
{
    void *block = t->failed ? NULL : arena_array(t->mem, count, size);
    if (!block && !t->failed)
        REFUSE(t, "the model's norms and biases take more than %zu MiB", t->mem->cap / MIB);
    return block;
}

void tensors_begin(Tensors *t, const Gguf *gguf, Arena *mem, Model *model, Error *err)
{
    *t = (Tensors){ .gguf = gguf, .mem = mem, .model = model, .err = err };
    t->taken = tensors_alloc(t, gguf_tensor_count(gguf), sizeof(void *));
}

bool tensors_end(Tensors *t)
{
    if (t->failed || t->taken_count == gguf_tensor_count(t->gguf))
        return !t->failed;
    for (size_t i = 0;; i++) {
        const GgufTensor *tensor = gguf_tensor_at(t->gguf, i);
        size_t place = 0;
        while (place < t->taken_count && t->taken[place] != tensor)
            place++;
        if (place == t->taken_count)
            return fail(t->err, "tensor '%s' has no place in a %s model of %zu layers",
                        tensor->name, t->model->spec.architecture->name,
                        t->model->spec.layer_count);
    }
}

const GgufTensor *tensors_find(const Tensors *t, const char *stem, const char *ending)
{
    char name[GGUF_NAME_SIZE];
    format_text(name, sizeof name, "%s%s%s", t->prefix, stem, ending);
    return gguf_find_tensor(t->gguf, name);
}

const GgufTensor *tensors_require(Tensors *t, const char *stem, const char *ending)
{
    const GgufTensor *tensor = t->failed ? NULL : tensors_find(t, stem, ending);
    if (!tensor && !t->failed)
        REFUSE(t, "tensor '%s%s%s' is missing", t->prefix, stem, ending);
    return tensor;
}

static const GgufTensor *take(Tensors *t, const char *stem, const char *ending, size_t count,
                              size_t rows, size_t columns)
{
    const GgufTensor *tensor = tensors_require(t, stem, ending);
    if (!tensor)
        return NULL;
    uint64_t actual_rows = tensor->dims[1], actual_count = tensor->dims[2] * tensor->dims[3];
    if (!gguf_check_tensor_type(tensor, t->err))
        t->failed = true;
    else if (actual_count != count && count > 1)
        REFUSE(t, "tensor '%s' holds %llu matrices, but the metadata implies %zu", tensor->name,
               (unsigned long long)actual_count, count);
    else if (actual_count != count)
        REFUSE(t, "tensor '%s' has %u dimensions, where at most 2 are expected", tensor->name,
               tensor->dim_count);
    else if (tensor->dims[0] != columns || (rows && actual_rows != rows))
        REFUSE(t, "tensor '%s' is %llu x %llu, but the metadata implies %zu x %llu", tensor->name,
               (unsigned long long)tensor->dims[0], (unsigned long long)actual_rows, columns,
               (unsigned long long)(rows ? rows : actual_rows));
    else if (actual_rows > MAX_ROWS)
        REFUSE(t, "tensor '%s' has more than the %d rows that are supported", tensor->name,
               MAX_ROWS);
    if (t->failed)
        return NULL;
    t->taken[t->taken_count++] = tensor;
    t->model->parameters += tensor->values;
    return tensor;
}

const GgufTensor *tensors_take_stack(Tensors *t, const char *stem, size_t count, size_t rows,
                                     size_t columns)
{
    if (columns > MAX_COLUMNS && !t->failed)
        REFUSE(t, "tensor '%s%s.weight' would have rows of %zu, and at most %d are supported",
               t->prefix, stem, columns, MAX_COLUMNS);
    return take(t, stem, ".weight", count, rows, columns);
}

const GgufTensor *tensors_take_matrix(Tensors *t, const char *stem, size_t rows, size_t columns)
{
    return tensors_take_stack(t, stem, 1, rows, columns);
}

void tensors_pass_over(Tensors *t)
{
    for (size_t i = 0; !t->failed && i < gguf_tensor_count(t->gguf); i++) {
        const GgufTensor *tensor = gguf_tensor_at(t->gguf, i);
        if (str_starts_with(str_from_c(tensor->name), str_from_c(t->prefix)))
            t->taken[t->taken_count++] = tensor;
    }
}

static const uint32_t *read_floats(Tensors *t, const GgufTensor *tensor)
{
    if (!tensor)
        return NULL;
    size_t count = tensor->values;
    uint32_t *floats = tensors_alloc(t, count, sizeof *floats);
    size_t mark = arena_mark(t->mem);
    uint8_t *bytes = tensors_alloc(t, tensor->bytes, 1);
    if (!bytes || !gguf_read_tensor(t->gguf, tensor, 0, tensor->bytes, bytes, t->err))
        t->failed = true;
    else if (!dequantize_row(tensor->type, bytes, count, floats))
        REFUSE(t, "tensor '%s' holds a NaN or an infinity", tensor->name);
    arena_rewind(t->mem, mark);
    return t->failed ? NULL : floats;
}

const uint32_t *tensors_take_floats(Tensors *t, const char *stem, const char *ending, size_t count)
{
    return read_floats(t, take(t, stem, ending, 1, 1, count));
}

/* Reads a tensor whose magnitudes are under 2^most_bits, and finds the least such power. */
static const uint32_t *read_bounded(Tensors *t, const GgufTensor *tensor, int most_bits, int *bits)
{
    const uint32_t *floats = read_floats(t, tensor);
    uint32_t top = 0;
    for (size_t i = 0; floats && i < tensor->values; i++)
        top = MAX(top, ieee_abs(IEEE_F32, floats[i]));
    Dyadic largest = ieee_decode(IEEE_F32, top);
    *bits = largest.exponent + bit_length((uint64_t)largest.mantissa);
    if (floats && *bits > most_bits)
        REFUSE(t, "tensor '%s' holds a value of 2^%d or more, which is out of range", tensor->name,
               most_bits);
    return floats;
}

Value *tensors_take_values(Tensors *t, const char *stem, const char *ending, size_t rows,
                           size_t columns)
{
    if (!tensors_find(t, stem, ending))
        return NULL;
    const GgufTensor *tensor = take(t, stem, ending, 1, rows, columns);
    Value *values = tensors_alloc(t, rows * columns, sizeof *values);
    size_t mark = arena_mark(t->mem);
    int bits;
    const uint32_t *floats = read_bounded(t, tensor, BIAS_WHOLE_BITS, &bits);
    for (size_t i = 0; floats && values && i < rows * columns; i++)
        values[i] = ieee_to_fixed(IEEE_F32, floats[i], VALUE_FRACTION_BITS, VALUE_LIMIT);
    arena_rewind(t->mem, mark);
    return values;
}

const Value *tensors_take_bias(Tensors *t, const char *stem, size_t count)
{
    return tensors_take_values(t, stem, ".bias", 1, count);
}

Norm tensors_take_norm(Tensors *t, const char *stem, size_t width, bool centred)
{
    int bits;
    const uint32_t *floats = read_bounded(t, take(t, stem, ".weight", 1, 1, width),
                                          GAIN_BITS - LEAST_GAIN_FRACTION_BITS, &bits);
    int fraction_bits = GAIN_BITS - MAX(bits, 0);
    int32_t *gain = tensors_alloc(t, width, sizeof *gain);
    for (size_t i = 0; floats && gain && i < width; i++)
        gain[i] = (int32_t)ieee_to_fixed(IEEE_F32, floats[i], fraction_bits, INT32_MAX);
    return (Norm){ width, centred,       t->model->spec.epsilon_q56,
                   gain,  fraction_bits, tensors_take_bias(t, stem, width) };
}

void tensors_plan_rows(Tensors *t, const GgufTensor *tensor, size_t first_row, size_t rows,
                       WeightWidth width, Matrix *matrix)
{
    MatrixSource *source = tensors_alloc(t, 1, sizeof *source);
    if (!source || !tensor)
        return;
    *matrix = matrix_plan(tensor->type, rows, tensor->dims[0], width);
    *source = (MatrixSource){ matrix, tensor, first_row, t->model->sources, .file = t->gguf };
    t->model->sources = source;
    t->model->matrix_bytes += matrix_bytes(matrix);
}
