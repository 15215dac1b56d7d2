/* The header of a base-logits file, and each of its rows against made-up logits. */
#include "int/eval/base_logits.h"

#include <stdlib.h>

#include "rt/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ExpTable table;
    if (!table.fine[0])
        exp_table_init(&table);
    BaseLayout layout;
    Error err;
    if (!base_layout_parse(str_make(data, MIN(size, BASE_HEADER_BYTES)), size, &layout, &err))
        return 0;
    size_t rows = layout.chunks * scored_per_chunk(layout.context);
    ASSERT(layout.rows_offset + rows * layout.row_bytes == size);

    int32_t *logits = malloc(layout.vocab * sizeof *logits);
    ASSERT(logits);
    for (size_t row = 0; row < rows; row++) {
        for (size_t id = 0; id < layout.vocab; id++)
            logits[id] = (id % 2 ? INT32_MAX : -INT32_MAX) >> row % 32;
        LogSoftmax ours = log_softmax(&table, logits, layout.vocab);
        Comparison result;
        if (base_row_compare(&table, data + layout.rows_offset + row * layout.row_bytes, logits,
                             layout.vocab, &ours, (int32_t)(row % layout.vocab), &result))
            ASSERT(result.corrected_kl > -(INT64_C(1) << 20)); /* no term of it is negative */
    }
    free(logits);
    return 0;
}
