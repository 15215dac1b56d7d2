/* The model of the tiles refuses what the processor would. */
#include "tests/kernels/amx_model.h"

#include "rt/str.h"
#include "tests/harness.h"

/* Tile 0 can take the product of 1 and 2. Tile 3 is one row short of 2. */
static uint8_t config[64] = { 1, [16] = 64, [18] = 32, [20] = 64, [22] = 64, [48] = 5, 5, 8, 7 };
static size_t weights_tile;

static void multiply(void)
{
    TILE_DOT_SIGNED(0, 1, weights_tile);
}

static void configure(void)
{
    TILES_CONFIGURE(config);
}

static Str fault_with_weights(size_t tile)
{
    weights_tile = tile;
    return str_from_c(amx_model_fault_of(multiply));
}

TEST(kernels_amx_model_faults_on_bad_tiles)
{
    CHECK_STR(fault_with_weights(2), "the tile is not configured");
    configure();
    CHECK_STR(fault_with_weights(2), "");
    CHECK_STR(fault_with_weights(1), "a tile is named twice");
    CHECK_STR(fault_with_weights(3), "the shapes do not match");
    CHECK_STR(fault_with_weights(4), "the tile is not configured");
    TILES_RELEASE();
    CHECK_STR(fault_with_weights(2), "the tile is not configured");
}

TEST(kernels_amx_model_faults_on_bad_configurations)
{
    const struct {
        size_t at;
        uint8_t byte;
        const char *fault;
    } cases[] = {
        { 0, 2, "no such palette" }, { 15, 1, "reserved" },   { 16, 68, "too large" },
        { 17, 1, "too large" },      { 48, 17, "too large" }, { 48, 0, "only one dimension" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t before = config[cases[i].at];
        config[cases[i].at] = cases[i].byte;
        CHECK_CONTAINS(amx_model_fault_of(configure), cases[i].fault);
        config[cases[i].at] = before;
    }
}
