/* Where tensors lie in their file, and finding and reading them. */
#include "gguf/part.h"
#include "rt/sort.h"
#include "rt/str.h"

enum { MAX_ALIGNMENT = 1 << 30 };

static bool size_tensor(GgufTensor *tensor, Error *err)
{
    const GgufTypeInfo *info = gguf_type_info(tensor->type);
    if (!info->block_values)
        return true;
    if (tensor->dims[0] % info->block_values)
        return fail(err, "tensor %s: a row of %llu values is not whole %s blocks of %u",
                    tensor->name, (unsigned long long)tensor->dims[0], info->name,
                    info->block_values);
    return !__builtin_mul_overflow(tensor->values / info->block_values, info->block_bytes,
                                   &tensor->bytes) ||
           fail(err, "tensor %s: its size in bytes overflows", tensor->name);
}

static int compare_offsets(const void *a, const void *b, void *context)
{
    const GgufTensor *tensors = context;
    uint64_t left = tensors[*(const uint32_t *)a].offset;
    uint64_t right = tensors[*(const uint32_t *)b].offset;
    return (left > right) - (left < right);
}

static int compare_names(const void *a, const void *b, void *context)
{
    const GgufTensor *tensors = context;
    return str_compare(str_from_c(tensors[*(const uint32_t *)a].name),
                       str_from_c(tensors[*(const uint32_t *)b].name));
}

static uint32_t *sorted_tensors(Gguf *gguf, SortCompare *compare, Error *err)
{
    uint32_t *order = ARENA_ARRAY(&gguf->mem, uint32_t, gguf->tensor_count);
    if (!order) {
        error_set(err, "%zu tensors are too many", gguf->tensor_count);
        return NULL;
    }
    for (uint32_t i = 0; i < gguf->tensor_count; i++)
        order[i] = i;
    sort(order, gguf->tensor_count, sizeof *order, compare, gguf->tensors);
    return order;
}

static bool check_overlaps(Gguf *gguf, Error *err)
{
    const uint32_t *order = sorted_tensors(gguf, compare_offsets, err);
    for (size_t i = 1; order && i < gguf->tensor_count; i++) {
        const GgufTensor *first = &gguf->tensors[order[i - 1]], *next = &gguf->tensors[order[i]];
        /* Forks reuse type numbers for other layouts, so the type may be the real cause. */
        if (next->offset - first->offset < MAX(first->bytes, 1))
            return fail(err, "tensor %s (%s) overlaps tensor %s", first->name,
                        gguf_type_info(first->type)->name, next->name);
    }
    return order != NULL;
}

bool gguf_place_tensors(Gguf *gguf, uint64_t header_size, uint64_t file_size, Error *err)
{
    int64_t alignment = GGUF_DEFAULT_ALIGNMENT;
    if (!gguf_get_int(gguf, "general.alignment", GGUF_OPTIONAL, 1, MAX_ALIGNMENT, &alignment, err))
        return false;
    if (alignment & (alignment - 1))
        return fail(err, "general.alignment is %lld, not a power of two", (long long)alignment);

    uint64_t data_start = round_up(header_size, (size_t)alignment), needed = 0;
    for (size_t i = 0; i < gguf->tensor_count; i++) {
        GgufTensor *tensor = &gguf->tensors[i];
        if (!size_tensor(tensor, err))
            return false;
        if (tensor->offset % (uint64_t)alignment)
            return fail(err, "tensor %s: offset %llu is not aligned to %lld", tensor->name,
                        (unsigned long long)tensor->offset, (long long)alignment);
        uint64_t end;
        if (__builtin_add_overflow(tensor->offset, data_start, &tensor->offset) ||
            __builtin_add_overflow(tensor->offset, tensor->bytes, &end))
            return fail(err, "tensor %s: its offset overflows", tensor->name);
        needed = MAX(needed, end);
    }
    if (needed > file_size)
        return fail(err, "the file is cut off: its tensors need %llu bytes, but it has %llu",
                    (unsigned long long)needed, (unsigned long long)file_size);
    return check_overlaps(gguf, err);
}

bool gguf_index_tensors(Gguf *gguf, Error *err)
{
    uint32_t *order = sorted_tensors(gguf, compare_names, err);
    for (size_t i = 1; order && i < gguf->tensor_count; i++)
        if (!compare_names(&order[i - 1], &order[i], gguf->tensors))
            return fail(err, "tensor %s appears twice", gguf->tensors[order[i]].name);
    gguf->tensors_by_name = order;
    return order != NULL;
}

size_t gguf_tensor_count(const Gguf *gguf)
{
    return gguf->tensor_count;
}

const GgufTensor *gguf_tensor_at(const Gguf *gguf, size_t index)
{
    ASSERT(index < gguf->tensor_count);
    return &gguf->tensors[index];
}

const GgufTensor *gguf_find_tensor(const Gguf *gguf, const char *name)
{
    for (size_t low = 0, high = gguf->tensor_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const GgufTensor *tensor = &gguf->tensors[gguf->tensors_by_name[middle]];
        int order = str_compare(str_from_c(name), str_from_c(tensor->name));
        if (!order)
            return tensor;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

bool gguf_check_tensor_type(const GgufTensor *tensor, Error *err)
{
    const GgufTypeInfo *info = gguf_type_info(tensor->type);
    if (info->supported)
        return true;
    error_set(err, "tensor %s has type %u, %s, which is not supported; these are:", tensor->name,
              (unsigned)tensor->type, info->name);
    for (GgufType type = 0; type <= GGUF_MXFP4; type++)
        if (gguf_type_info(type)->supported)
            error_set(err, "%s %s", err->text, gguf_type_info(type)->name);
    return false;
}

bool gguf_read_tensor(const Gguf *gguf, const GgufTensor *tensor, uint64_t byte_offset, size_t len,
                      void *dst, Error *err)
{
    ASSERT(byte_offset <= tensor->bytes && len <= tensor->bytes - byte_offset);
    return gguf_part_read(&gguf->parts[tensor->part], tensor->offset + byte_offset, dst, len, err);
}

void gguf_expect_read(const Gguf *gguf, const GgufTensor *tensor, uint64_t byte_offset, size_t len)
{
    const GgufPart *part = &gguf->parts[tensor->part];
    if (part->file.path)
        os_file_expect_read(part->file, part->start + tensor->offset + byte_offset, len);
}
