#include "tests/kernels/amx_model.h"

#include <setjmp.h>

#include "tests/harness.h"

enum { TILES = 8, MAX_ROWS = 16, MAX_ROW_BYTES = 64 };
enum { START_ROW_AT = 1, ROW_BYTES_AT = 16, ROWS_AT = 48, TILE_ENTRIES = 16 };

typedef struct {
    size_t rows, row_bytes;
    union {
        uint8_t bytes[MAX_ROW_BYTES];
        uint32_t sums[MAX_ROW_BYTES / 4];
    } row[MAX_ROWS];
} Tile;

static _Thread_local Tile tiles[TILES];
static _Thread_local bool configured;
static _Thread_local size_t dot_count;

static jmp_buf *catcher;
static const char *caught;

static void require(bool holds, const char *fault)
{
    if (holds)
        return;
    if (!catcher)
        test_fail(__FILE__, __LINE__, "AMX fault: %s", fault);
    caught = fault;
    longjmp(*catcher, 1);
}

const char *amx_model_fault_of(void (*run)(void))
{
    static jmp_buf here;
    caught = "";
    catcher = &here;
    if (!setjmp(here))
        run();
    catcher = NULL;
    return caught;
}

void amx_model_release(void)
{
    memset(tiles, 0, sizeof tiles);
    configured = false;
}

void amx_model_configure(const void *config)
{
    const uint8_t *bytes = config;
    amx_model_release();
    require(bytes[0] <= 1, "no such palette");
    if (bytes[0] == 0)
        return;
    /* The start row is no fault, but the next load would skip rows. */
    for (size_t i = START_ROW_AT; i < ROW_BYTES_AT; i++)
        require(bytes[i] == 0, "a reserved byte is set");
    for (size_t i = 0; i < TILE_ENTRIES; i++) {
        size_t rows = bytes[ROWS_AT + i];
        size_t row_bytes = bytes[ROW_BYTES_AT + 2 * i] + 256u * bytes[ROW_BYTES_AT + 2 * i + 1];
        require(rows <= MAX_ROWS && row_bytes <= MAX_ROW_BYTES, "a tile is too large");
        require(!rows == !row_bytes, "a tile has only one dimension");
        require(i < TILES || !rows, "no such tile");
        if (i < TILES)
            tiles[i] = (Tile){ .rows = rows, .row_bytes = row_bytes };
    }
    configured = true;
}

bool amx_model_is_configured(void)
{
    return configured;
}

size_t amx_model_dot_count(void)
{
    return dot_count;
}

static Tile *usable(size_t tile)
{
    require(tile < TILES, "no such tile");
    require(tiles[tile].rows > 0, "the tile is not configured");
    require(tiles[tile].row_bytes % 4 == 0, "a row is not whole sums");
    return &tiles[tile];
}

void amx_model_zero(size_t tile)
{
    memset(usable(tile)->row, 0, sizeof tiles[tile].row);
}

void amx_model_load(size_t tile, const void *from, size_t stride)
{
    Tile *t = usable(tile);
    for (size_t i = 0; i < t->rows; i++)
        memcpy(t->row[i].bytes, (const uint8_t *)from + i * stride, t->row_bytes);
}

void amx_model_store(size_t tile, void *to, size_t stride)
{
    const Tile *t = usable(tile);
    for (size_t i = 0; i < t->rows; i++)
        memcpy((uint8_t *)to + i * stride, t->row[i].bytes, t->row_bytes);
}

/* Unchecked for speed, since it touches only tiles, within shapes that were checked. */
__attribute__((no_sanitize("address", "undefined"))) static void
add_dots(Tile *sums, const Tile *a, const Tile *b, bool b_is_signed)
{
    for (size_t m = 0; m < sums->rows; m++) {
        for (size_t k = 0; k < a->row_bytes; k++) {
            for (size_t n = 0; n < sums->row_bytes / 4; n++) {
                uint8_t byte = b->row[k / 4].bytes[4 * n + k % 4];
                sums->row[m].sums[n] +=
                    (uint32_t)((int8_t)a->row[m].bytes[k] * (b_is_signed ? (int8_t)byte : byte));
            }
        }
    }
}

void amx_model_dot(size_t sums, size_t a, size_t b, bool b_is_signed)
{
    require(sums != a && sums != b && a != b, "a tile is named twice");
    Tile *to = usable(sums);
    const Tile *left = usable(a), *right = usable(b);
    require(to->rows == left->rows && to->row_bytes == right->row_bytes &&
                left->row_bytes == 4 * right->rows,
            "the shapes do not match");
    add_dots(to, left, right, b_is_signed);
    dot_count++;
}
