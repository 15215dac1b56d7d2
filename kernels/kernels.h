/* The table of operations. kernels/scalar/ defines each result, and every other set gives the same
 * bits. docs/arithmetic.md states them in full. */
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include "kernels/delta.h"
#include "kernels/head.h"
#include "kernels/operand.h"

enum { NORM_FRACTION_BITS = 22, GAIN_BITS = 30, LEAST_GAIN_FRACTION_BITS = 10 };

typedef struct {
    size_t width;           /* at most MAX_COLUMNS */
    bool centred;           /* LayerNorm, not RMSNorm */
    uint64_t epsilon_q56;   /* under 1 */
    const int32_t *gain;    /* within +-2^GAIN_BITS */
    int gain_fraction_bits; /* from LEAST_GAIN_FRACTION_BITS to GAIN_BITS */
    const Value *bias;      /* or NULL */
} Norm;

typedef enum {
    ACTIVATION_SILU,
    ACTIVATION_GELU,
    ACTIVATION_CLAMPED_SWISH,
    ACTIVATION_SWIGLU_FACTOR, /* for what the clamped swish multiplies */
    ACTIVATION_GELU_ERF,
    ACTIVATION_COUNT,
} Activation;

/* Each token's results for one strip of a matrix, padding rows included. */
typedef struct {
    _Alignas(CACHE_LINE) Value row[STRIP_ROWS];
} StripValues;

enum { MAX_READ_AHEAD = 2048 };

typedef struct {
    size_t streams; /* equal parts, read side by side a cache line at a time */
    size_t ahead;   /* bytes that each prefetches ahead, up to MAX_READ_AHEAD; 0 for none */
} ReadPattern;

typedef struct {
    const char *name;

    /* out may be x. */
    void (*norm)(const Norm *norm, const Value *x, Value *out);
    /* x += y, saturating. */
    void (*add)(Value *x, const Value *y, size_t count);
    /* In place. */
    void (*activate)(Activation activation, Value *x, size_t count);
    /* x *= y. Each block of 32 from the start is first rounded to 30 bits on either side. */
    void (*multiply)(Value *x, const Value *y, size_t count);

    /* Fills in one token of the operand. */
    void (*quantize)(const Value *x, const Operand *operand, size_t token);
    /* The rows from strip * STRIP_ROWS, times every token of an operand that this set made. */
    void (*product)(const Matrix *matrix, size_t strip, const Operand *operand, StripValues *out);

    /* Rotates a query or a key, and writes its padded codes. Returns their step. */
    int (*encode_head)(const HeadTransform *transform, const Value *x, int16_t *codes);
    /* Writes an encoded key, and encodes and writes its value, at one position of a tile. */
    void (*store_head)(KvTile *tile, size_t slot, size_t head_size, KvType type, const int16_t *key,
                       int key_step, const Value *value);
    void (*attend)(const Attention *attention);

    /* Takes a token into one block of a recurrent state, and reads the block with its query.
     * value and out are the block's columns. */
    void (*delta_step)(DeltaBlock *block, const DeltaToken *token, const Value *value, Value *out);

    /* Probes for a profile's ceilings. This one returns the words' sum; each stream is whole lines,
     * and pattern.ahead more bytes follow the last. */
    uint32_t (*probe_reads)(const uint32_t *words, size_t count, ReadPattern pattern);
    /* 16-bit multiply-adds at the set's best rate. Returns how many, which differs by set. */
    uint64_t (*probe_multiplies)(size_t rounds);
} Kernels;

extern const Kernels kernels_scalar, kernels_avx2, kernels_avxvnni, kernels_avx512bw,
    kernels_avx512, kernels_amx;

/* The set of that name, or with NULL the fastest that this CPU runs. */
MUST_USE bool kernels_select(const char *name, const Kernels **out, Error *err);

#endif
