#include "int/model/tensors.h"

#include "gguf/quantize.h"
#include "rt/fixed/ieee.h"
#include "rt/format.h"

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

static const GgufTensor *take(Tensors *t, const char *stem, const char *ending, size_t rows,
                              size_t columns)
{
    if (t->failed)
        return NULL;
    const GgufTensor *tensor = tensors_find(t, stem, ending);
    if (!tensor) {
        REFUSE(t, "tensor '%s%s%s' is missing", t->prefix, stem, ending);
        return NULL;
    }
    uint64_t actual_rows = tensor->values / tensor->dims[0];
    if (!gguf_check_tensor_type(tensor, t->err))
        t->failed = true;
    else if (actual_rows != tensor->dims[1])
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

const GgufTensor *tensors_take_matrix(Tensors *t, const char *stem, size_t rows, size_t columns)
{
    if (columns > MAX_COLUMNS && !t->failed)
        REFUSE(t, "tensor '%s%s.weight' would have rows of %zu, and at most %d are supported",
               t->prefix, stem, columns, MAX_COLUMNS);
    return take(t, stem, ".weight", rows, columns);
}

const uint32_t *tensors_take_floats(Tensors *t, const char *stem, const char *ending, size_t count)
{
    const GgufTensor *tensor = take(t, stem, ending, 1, count);
    if (!tensor)
        return NULL;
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

/* Takes a vector whose magnitudes are under 2^most_bits, and finds the least such power. */
static const uint32_t *take_bounded(Tensors *t, const char *stem, const char *ending, size_t count,
                                    int most_bits, int *bits)
{
    const uint32_t *floats = tensors_take_floats(t, stem, ending, count);
    uint32_t top = 0;
    for (size_t i = 0; floats && i < count; i++)
        top = MAX(top, ieee_abs(IEEE_F32, floats[i]));
    Dyadic largest = ieee_decode(IEEE_F32, top);
    *bits = largest.exponent + bit_length((uint64_t)largest.mantissa);
    if (*bits > most_bits)
        REFUSE(t, "tensor '%s%s%s' holds a value of 2^%d or more, which is out of range", t->prefix,
               stem, ending, most_bits);
    return floats;
}

const Value *tensors_take_bias(Tensors *t, const char *stem, size_t count)
{
    if (!tensors_find(t, stem, ".bias"))
        return NULL;
    int bits;
    const uint32_t *floats = take_bounded(t, stem, ".bias", count, BIAS_WHOLE_BITS, &bits);
    Value *bias = tensors_alloc(t, count, sizeof *bias);
    for (size_t i = 0; floats && bias && i < count; i++)
        bias[i] = ieee_to_fixed(IEEE_F32, floats[i], VALUE_FRACTION_BITS, VALUE_LIMIT);
    return bias;
}

Norm tensors_take_norm(Tensors *t, const char *stem, size_t width, bool centred)
{
    int bits;
    const uint32_t *floats =
        take_bounded(t, stem, ".weight", width, GAIN_BITS - LEAST_GAIN_FRACTION_BITS, &bits);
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
    *source = (MatrixSource){ matrix, tensor, first_row, t->model->sources };
    t->model->sources = source;
    t->model->matrix_bytes += matrix_bytes(matrix);
}
