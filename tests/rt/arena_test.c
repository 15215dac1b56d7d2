#include "rt/arena.h"

#include "tests/harness.h"

static bool is_filled(const uint8_t *bytes, size_t len, uint8_t value)
{
    for (size_t i = 0; i < len; i++)
        if (bytes[i] != value)
            return false;
    return true;
}

TEST(arena_blocks_are_aligned_zeroed_and_apart)
{
    Arena *mem = test_arena();
    for (int round = 0; round < 20; round++) {
        uint8_t *blocks[50];
        size_t sizes[COUNT_OF(blocks)];
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            size_t before = mem->used;
            sizes[i] = (size_t)test_random_range(0, 400);
            blocks[i] = arena_array(mem, sizes[i], 1);
            CHECK(blocks[i] && is_filled(blocks[i], sizes[i], 0));
            CHECK_EQ((uintptr_t)blocks[i] % (sizes[i] < 64 ? 16 : 64), 0);
            CHECK(mem->used - before <= sizes[i] + ARENA_BLOCK_OVERHEAD);
            memset(blocks[i], (int)i + 1, sizes[i]);
        }
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            CHECK(is_filled(blocks[i], sizes[i], (uint8_t)(i + 1)));
        arena_rewind(mem, 0);
    }
}

TEST(arena_refuses_what_does_not_fit)
{
    Arena mem;
    Error err;
    CHECK_OK(arena_create(&mem, 1000, &err), err);
    CHECK(!arena_array(&mem, 1001, 1));
    CHECK(!arena_array(&mem, SIZE_MAX, 1));
    CHECK(!arena_array(&mem, SIZE_MAX / 2 + 1, 2));
    CHECK_EQ(mem.used, 0);
    CHECK(arena_array(&mem, 1000 - ARENA_BLOCK_OVERHEAD, 1));
    arena_destroy(&mem);
    CHECK(!arena_array(&mem, 0, 1));
    arena_destroy(&mem);

    CHECK(!arena_create(&mem, SIZE_MAX / 2, &err));
    CHECK_CONTAINS(err.text, "cannot reserve");
}

TEST(arena_grow_keeps_the_old_and_zeroes_the_new)
{
    Arena *mem = test_arena();
    memset(arena_array(mem, 4096, 1), 0xFF, 4096);
    arena_rewind(mem, 0);

    uint8_t *items = arena_grow(mem, NULL, 0, 100, 1);
    memset(items, 7, 100);
    CHECK(arena_grow(mem, items, 100, 200, 1) == items);
    CHECK(arena_array(mem, 1, 1));
    uint8_t *moved = arena_grow(mem, items, 200, 300, 1);
    CHECK(moved && moved != items);
    CHECK(is_filled(moved, 100, 7) && is_filled(moved + 100, 200, 0));
    CHECK(!arena_grow(mem, moved, 300, SIZE_MAX, 1));
    CHECK(!arena_grow(mem, moved, 75, SIZE_MAX / 2, 4));
}
