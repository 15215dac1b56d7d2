/* The pair merging that BPE and SentencePiece share, in O(n log n) steps. */
#ifndef TOK_MERGE_H
#define TOK_MERGE_H

#include "tok/encoder.h"

/* Kept at the offset of the symbol's first byte. */
typedef struct Symbol {
    uint16_t len;
    uint16_t previous_len; /* not set for the first symbol */
    uint32_t priority;     /* of joining the next symbol */
} Symbol;

/* One symbol and two heap entries. */
enum { MERGE_BYTES_PER_BYTE = sizeof(Symbol) + 2 * sizeof(uint64_t) };

/* Makes enc->symbols hold at least len entries. False if memory ran out. */
MUST_USE bool merge_reserve(Encoder *enc, size_t len);

/* The caller has set the len of each starting symbol of the piece in enc->symbols. Joins the pair
 * with the lowest priority, the leftmost of equals, until no pair can be joined. The result is
 * read as it was written: from offset 0, stepping by len. */
void merge_symbols(Encoder *enc, Str piece);

#endif
