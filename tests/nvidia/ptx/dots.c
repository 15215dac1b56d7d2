/* dp4a and mma, which are most of a model's work. Bytes are widened to pairs of 16 bits, since most
 * CPUs multiply and add those in one instruction. */
#include "tests/nvidia/ptx/forms.h"
#include "tests/nvidia/ptx/machine.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { WIDTH = 8, VECTORS = LANES / WIDTH };
enum { TILE_ROWS = 16, QUAD = 4 };

typedef uint32_t Words __attribute__((vector_size(4 * WIDTH), may_alias));
typedef int32_t SignedWords __attribute__((vector_size(4 * WIDTH)));
typedef uint16_t Halves __attribute__((vector_size(4 * WIDTH)));
typedef int16_t SignedHalves __attribute__((vector_size(4 * WIDTH)));

static inline Words odd_bytes(Words x, bool is_signed)
{
    return is_signed ? (Words)((SignedHalves)x >> 8) : (Words)((Halves)x >> 8);
}

static inline Words even_bytes(Words x, bool is_signed)
{
    return odd_bytes((Words)((Halves)x << 8), is_signed);
}

static inline Words dot_of_pairs(Words a, Words b)
{
#ifdef __AVX2__
    return (Words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return (Words)(((SignedWords)(a << 16) >> 16) * ((SignedWords)(b << 16) >> 16) +
                   ((SignedWords)a >> 16) * ((SignedWords)b >> 16));
#endif
}

bool ptx_dot_four(Machine *m, const Instruction *i)
{
    const Words *a = input(m, i, 0), *b = input(m, i, 1), *c = input(m, i, 2);
    Words *out = output(m, i, 0);
    bool a_signed = i->detail.is_signed, b_signed = i->detail.other_is_signed;
    for (size_t v = 0; v < VECTORS; v++)
        out[v] = c[v] + dot_of_pairs(even_bytes(a[v], a_signed), even_bytes(b[v], b_signed)) +
                 dot_of_pairs(odd_bytes(a[v], a_signed), odd_bytes(b[v], b_signed));
    return true;
}

/* Adds 16 depths of eight rows by eight columns. Lane 4 g + t has depths 4 t to 4 t + 3 of row g,
 * and of column g. */
static inline void add_product(Words sums[WIDTH], const Words *rows, bool rows_signed,
                               const Words even_columns[QUAD], const Words odd_columns[QUAD])
{
    union {
        Words vectors[VECTORS];
        uint32_t lanes[LANES];
    } even, odd;
    for (size_t v = 0; v < VECTORS; v++) {
        even.vectors[v] = even_bytes(rows[v], rows_signed);
        odd.vectors[v] = odd_bytes(rows[v], rows_signed);
    }
    const Words zero = { 0 };
    for (size_t g = 0; g < WIDTH; g++) {
        for (size_t t = 0; t < QUAD; t++)
            sums[g] += dot_of_pairs(zero + even.lanes[QUAD * g + t], even_columns[t]) +
                       dot_of_pairs(zero + odd.lanes[QUAD * g + t], odd_columns[t]);
    }
}

/* For each 16 of the depth, `count` in all, A has a register for rows 0 to 7 and one for the rest,
 * and B has one. Lane 4 g + t of C and D has columns 2 t and 2 t + 1 of row g, and then of row g
 * + 8. */
bool ptx_multiply_tile(Machine *m, const Instruction *i)
{
    const Detail *d = &i->detail;
    union {
        Words rows[TILE_ROWS];
        uint32_t by_lane[2][LANES][2];
    } sums = { 0 };
    for (size_t part = 0; part < d->count; part++) {
        const uint32_t *b = input(m, i, 2 * (size_t)d->count + part);
        Words even[QUAD], odd[QUAD];
        for (size_t t = 0; t < QUAD; t++) {
            Words columns = { b[t],      b[t + 4],  b[t + 8],  b[t + 12],
                              b[t + 16], b[t + 20], b[t + 24], b[t + 28] };
            even[t] = even_bytes(columns, d->other_is_signed);
            odd[t] = odd_bytes(columns, d->other_is_signed);
        }
        for (size_t half = 0; half < 2; half++)
            add_product(sums.rows + WIDTH * half, input(m, i, 2 * part + half), d->is_signed, even,
                        odd);
    }
    for (size_t half = 0; half < 2; half++) {
        size_t first = 3 * (size_t)d->count + 2 * half;
        const uint32_t *left = input(m, i, first), *right = input(m, i, first + 1);
        uint32_t *restrict out_left = output(m, i, 2 * half);
        uint32_t *restrict out_right = output(m, i, 2 * half + 1);
        for (size_t lane = 0; lane < LANES; lane++) {
            out_left[lane] = left[lane] + sums.by_lane[half][lane][0];
            out_right[lane] = right[lane] + sums.by_lane[half][lane][1];
        }
    }
    return ptx_check_whole_warp(m, i);
}
