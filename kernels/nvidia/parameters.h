/* What each GPU kernel is given. Both the host's compiler and the GPU's read this. An address that
 * may be absent is then 0. */
#ifndef KERNELS_NVIDIA_PARAMETERS_H
#define KERNELS_NVIDIA_PARAMETERS_H

#include "kernels/kernels.h"
#include "rt/nvidia/gpu.h"

enum {
    WARP_LANES = 32,
    MOST_WARPS = 32,      /* of a block */
    FEW_WARPS = 8,        /* the most that share a strip's groups, for one token: see rules.mk */
    MANY_WARPS = 4,       /* and for a run of tokens */
    RUN_TOKENS = 16,      /* two tiles */
    ATTENDING_WARPS = 16, /* the most that share a query's keys */
};

/* A vector of values for each row of the batch. */
typedef struct {
    GpuAddress values;
    uint64_t stride;
} GpuRows;

/* One token's group of an operand. code = 256 * high + low, in signed bytes. Each block has four
 * parts, and part t has the low bytes of quads t and 4 + t, and then their high bytes: what one
 * lane gives a tile. A token's groups lie together. */
typedef struct {
    _Alignas(16) uint32_t bytes[GROUP_BLOCKS][4][4];
    int32_t half_sums[GROUP_BLOCKS][2];
    int32_t shift, lowest_step; /* as in Operand */
} GpuGroup;

typedef struct {
    GpuAddress gain, bias; /* without a gain there is no norm */
    uint64_t epsilon_q56;
    int32_t gain_fraction_bits;
    uint32_t centred;
} GpuNorm;

/* For k_quantize, whose `out` is an operand, and for k_norm. */
typedef struct {
    GpuRows in, out;
    GpuNorm norm;
    uint32_t columns;
    uint32_t adds; /* to `out`, in k_norm */
} RowParameters;

/* What becomes of a product's results. */
typedef enum {
    DELIVER_STORE,
    DELIVER_ADD,
    DELIVER_MULTIPLY, /* as Kernels.multiply */
    DELIVER_LOGITS,   /* as int32 in Q16; the stride counts those */
} Delivery;

/* A result takes its bias, `earlier`, the scale and the activation, in that order. */
typedef struct {
    GpuAddress panels, row_shifts;
    uint64_t panel_distance, plane_bytes;
    uint32_t planes, rows, columns, tokens;
    GpuAddress operand, bias;
    GpuRows earlier, out;
    Value scale;
    uint32_t scaled, delivery;
    uint32_t activation_bit; /* 1 << an Activation, or 0: ptxas makes a jump table of a number */
} ProductParameters;

/* Row i of the result is row chosen[i] of the source, or row i without that list. */
typedef struct {
    GpuRows in, out;
    GpuAddress chosen; /* uint32_t */
    uint32_t columns;
} PickParameters;

typedef struct {
    uint32_t position, horizon; /* it sees the positions below the horizon */
    /* Where its sequence's page numbers start in the tables, and those of its annexes. */
    uint32_t first_page, first_annex;
} GpuRow;

/* A layer's tiles, and what says how to read them. */
typedef struct {
    GpuAddress rows;   /* GpuRow */
    GpuAddress tables; /* uint32_t */
    GpuAddress tiles;  /* of its first KV head in page 0 */
    uint64_t page_bytes;
    GpuAddress anchors;    /* one for each KV head */
    GpuAddress tile_turns; /* as in Attention */
    uint32_t window;       /* if not 0, the pages are annexes */
    uint32_t rolls;        /* the window moves a whole tile at a time */
    uint32_t kept_tiles;   /* that never leave it */
    uint32_t type;         /* a KvType */
    uint32_t head_size, kv_heads, group;
} GpuCache;

/* An encoded query, key or value. A key or a value is as its tile has it: by place, and in the
 * small types each code is one of the tile's bytes. A query's moments follow its codes. */
typedef struct {
    int32_t step, anchor_step;
    int8_t scales[MAX_HEAD_SIZE / BLOCK_COLUMNS];
    _Alignas(16) int16_t codes[]; /* padded */
} GpuHead;

static inline size_t gpu_head_bytes(size_t head_size)
{
    return sizeof(GpuHead) + padded_head_size(head_size) * sizeof(int16_t);
}

static inline size_t gpu_query_bytes(size_t head_size)
{
    return gpu_head_bytes(head_size) + padded_head_size(head_size) * sizeof(int32_t);
}

static inline size_t gpu_anchor_bytes(size_t head_size)
{
    return sizeof(Anchor) + padded_head_size(head_size) * sizeof(int16_t);
}

/* The int32 numbers of one row's rotation: a key's cosines and sines, and then a query's. */
static inline size_t gpu_turn_count(size_t head_size)
{
    return 2 * head_size;
}

typedef struct {
    GpuCache cache;
    GpuRows projected; /* each row's queries, keys and values */
    /* If not 0, each query is followed by its gates, which are moved to this column. */
    uint32_t gates_column;
    uint32_t turn_stride; /* from one row's turns to the next's */
    GpuAddress turns, order;
    GpuNorm query_norm, key_norm;
    GpuAddress key_offsets, query_balances, key_balances; /* for each KV head, as HeadTransform's */
    GpuAddress queries;                                   /* GpuHead, by row and head */
    GpuAddress stored; /* GpuHead, by row and KV head: its key, then its value; or 0 */
} HeadParameters;

typedef struct {
    GpuCache cache;
    GpuAddress queries;
    GpuAddress chosen;    /* as in PickParameters */
    GpuAddress sinks_q19; /* for each head */
    GpuRows out;
} AttendParameters;

#endif
