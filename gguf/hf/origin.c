#include "gguf/hf/origin.h"

#include "gguf/mxfp4.h"
#include "gguf/quantize.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"

enum { STRIP_BYTES = 4096, F32_ONE = 0x3f800000 };

static bool read_stored(const Safetensor *stored, uint64_t first, size_t count, uint8_t *dst,
                        Error *err)
{
    return gguf_part_read(stored->shard, stored->offset + gguf_row_bytes(stored->type, first), dst,
                          gguf_row_bytes(stored->type, count), err);
}

static bool read_mxfp4(const Origin *origin, uint64_t first, size_t count, uint8_t *dst, Error *err)
{
    uint8_t pairs[STRIP_BYTES], scales[2 * STRIP_BYTES / MX_VALUES];
    for (uint64_t at = first, end = first + count; at < end;) {
        size_t run = MIN(end - at, 2 * sizeof pairs);
        if (!gguf_part_read(origin->stored->shard, origin->stored->offset + at / 2, pairs, run / 2,
                            err) ||
            !gguf_part_read(origin->scales->shard, origin->scales->offset + at / MX_VALUES, scales,
                            run / MX_VALUES, err))
            return false;
        for (size_t i = 0; i < run; i += MX_VALUES, at += MX_VALUES)
            mxfp4_from_pairs(scales[i / MX_VALUES], pairs + i / 2,
                             dst + gguf_row_bytes(GGUF_MXFP4, at - first));
    }
    return true;
}

static bool read_run(const Origin *origin, uint64_t first, size_t count, uint8_t *dst, Error *err)
{
    return origin->scales ? read_mxfp4(origin, first, count, dst, err)
                          : read_stored(origin->stored, first, count, dst, err);
}

static bool read_paired(const EncodeTensor *tensor, uint64_t first, size_t count, uint8_t *dst,
                        Error *err)
{
    const Origin *origin = tensor->source;
    uint64_t row_length = tensor->input.dim_count == 1 ? 1 : tensor->input.dims[0];
    for (uint64_t at = first, end = first + count; at < end;) {
        uint64_t row = at / row_length, column = at % row_length, in_head = row % origin->head_size;
        uint64_t stored_row = row - in_head + in_head % 2 * (origin->head_size / 2) + in_head / 2;
        size_t run = MIN(row_length - column, end - at);
        if (!read_run(origin, stored_row * row_length + column, run,
                      dst + gguf_row_bytes(tensor->input.type, at - first), err))
            return false;
        at += run;
    }
    return true;
}

/* Each column of the output is a strip of one stored row. `first` and `count` lie in one matrix. */
static bool read_transposed(const Origin *origin, uint64_t matrix, uint64_t first, size_t count,
                            uint8_t *dst, Error *err)
{
    const Safetensor *stored = origin->stored;
    uint64_t rows = stored->dims[0], columns = stored->dims[1];
    size_t width = gguf_row_bytes(stored->type, 1), stride = origin->alternation.unit ? 2 : 1;
    uint8_t strip[STRIP_BYTES];
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t start = (matrix * columns + column) * rows + origin->alternation.second;
        uint64_t end_row = (first + count + columns - 1 - column) / columns;
        for (uint64_t row = (first + columns - 1 - column) / columns; row < end_row;) {
            size_t run = MIN(end_row - row, sizeof strip / width / stride);
            if (!read_stored(stored, start + row * stride, (run - 1) * stride + 1, strip, err))
                return false;
            for (size_t i = 0; i < run; i++, row++)
                memcpy(dst + (row * columns + column - first) * width, strip + i * stride * width,
                       width);
        }
    }
    return true;
}

/* Where value `at` is stored, and how many from there on are in the wanted order. */
static uint64_t find_run(const Origin *origin, uint64_t at, uint64_t *length)
{
    Tiling tiling = origin->tiling;
    uint64_t unit = origin->alternation.unit;
    if (unit) {
        *length = unit - at % unit;
        return at + (at / unit + origin->alternation.second) * unit;
    }
    *length = UINT64_MAX;
    if (!tiling.unit)
        return at;
    uint64_t place = at % (tiling.kept + tiling.unit * tiling.groups * tiling.members);
    if (place < tiling.kept) {
        *length = tiling.kept - place;
        return at;
    }
    uint64_t wanted = (place - tiling.kept) / tiling.unit;
    uint64_t stored = wanted % tiling.groups * tiling.members + wanted / tiling.groups;
    *length = tiling.unit - (place - tiling.kept) % tiling.unit;
    return at - wanted * tiling.unit + stored * tiling.unit;
}

/* Reads up to *count values, in the stored type, and leaves in it how many that was. */
static bool read_some(const EncodeTensor *tensor, uint64_t at, size_t *count, uint8_t *dst,
                      Error *err)
{
    const Origin *origin = tensor->source;
    uint64_t size = tensor->input.dims[0] * tensor->input.dims[1], length;
    if (origin->layout == PAIRED)
        return read_paired(tensor, at, *count, dst, err);
    if (origin->slices || origin->layout == TRANSPOSED) {
        *count = MIN(*count, size - at % size);
        if (!origin->slices)
            return read_transposed(origin, at / size, at % size, *count, dst, err);
        Slice slice = origin->slices[at / size];
        return read_run(&(Origin){ .stored = slice.stored, .scales = slice.scales },
                        slice.first + at % size, *count, dst, err);
    }
    if (origin->rest && at >= origin->count) {
        at -= origin->count;
        origin = origin->rest;
    } else if (origin->rest) {
        *count = MIN(*count, origin->count - at);
    }
    uint64_t first = find_run(origin, at, &length);
    *count = MIN(*count, length);
    return read_run(origin, first, *count, dst, err);
}

/* Rounded once. Beyond these exponents the lesser term is lost. */
static uint32_t plus_one(uint32_t bits)
{
    Dyadic x = ieee_decode(IEEE_F32, bits);
    if (x.exponent < -61 || x.exponent > 8)
        return x.exponent < 0 ? F32_ONE : bits;
    int unit = MIN(x.exponent, 0);
    return ieee_encode(
        IEEE_F32, x.mantissa * (INT64_C(1) << (x.exponent - unit)) + (INT64_C(1) << -unit), unit);
}

/* -e^x, for x limited to +-88, which is nearly all that binary32 can hold. */
static uint32_t negated_exp(uint32_t bits)
{
    int64_t x_q56 = ieee_to_fixed(IEEE_F32, bits, 56, INT64_C(88) << 56);
    int64_t size = (int64_t)multiply_shift(magnitude(x_q56), LOG2E_Q62, 62);
    int64_t down_q56 = x_q56 < 0 ? size : -size, whole = down_q56 >> 56;
    uint64_t mantissa = exp2_neg_q62((uint64_t)down_q56 % (UINT64_C(1) << 56));
    return ieee_encode(IEEE_F32, -(int64_t)mantissa, (int32_t)(-62 - whole));
}

/* In place, from the end, since F32 is no narrower. What is not finite stays so, to be refused. */
static void change_values(const Origin *origin, size_t count, uint8_t *values)
{
    GgufType type = origin->stored->type;
    for (size_t i = count; i-- > 0;) {
        uint32_t bits;
        if (!dequantize_row(type, values + gguf_row_bytes(type, i), 1, &bits))
            bits = ieee_infinity(IEEE_F32);
        else
            bits = origin->layout == PLUS_ONE ? plus_one(bits) : negated_exp(bits);
        memcpy(values + i * sizeof bits, &bits, sizeof bits);
    }
}

bool origin_read(const void *context, const EncodeTensor *tensor, uint64_t first, size_t count,
                 uint8_t *dst, Error *err)
{
    (void)context;
    const Origin *origin = tensor->source;
    if (origin->table) {
        memcpy(dst, origin->table + first, count * sizeof *origin->table);
        return true;
    }
    bool changes = origin->layout >= PLUS_ONE;
    GgufType type = changes ? origin->stored->type : tensor->input.type;
    for (size_t done = 0, run; done < count; done += run) {
        run = count - done;
        if (!read_some(tensor, first + done, &run, dst + gguf_row_bytes(type, done), err))
            return false;
    }
    if (changes)
        change_values(origin, count, dst);
    return true;
}
