#include "rt/buffer.h"

#include "rt/str.h"
#include "tests/harness.h"

TEST(buffer_keeps_its_bytes_as_it_grows)
{
    const size_t size = 50000;
    const uint8_t *source = test_random_bytes(size);
    Buffer first = buffer_make(test_arena(), SIZE_MAX), second = first;
    while (first.len < size) {
        size_t piece = (size_t)test_random_range(0, (int64_t)MIN(size - first.len, 300));
        buffer_append(&first, str_make(source + first.len, piece));
        buffer_append(&second, str_make(source + second.len, piece));
    }
    CHECK_BYTES(first.ptr, source, size);
    CHECK_EQ(second.len, size);
    CHECK_BYTES(second.ptr, source, size);
}

static void check_overflows_after_five(Buffer buffer)
{
    buffer_printf(&buffer, "%d", 123);
    buffer_printf(&buffer, "%s%s", "4", "56");
    buffer_append_byte(&buffer, '4');
    CHECK(buffer.overflow);
    CHECK_STR(buffer_str(&buffer), "123");

    buffer_clear(&buffer);
    buffer_append_c(&buffer, "12345");
    CHECK(!buffer.overflow);
    CHECK(!buffer_extend(&buffer, SIZE_MAX));
    CHECK_STR(buffer_str(&buffer), "12345");
}

TEST(buffer_overflow_adds_nothing_and_sticks)
{
    check_overflows_after_five(buffer_make(test_arena(), 5));
    check_overflows_after_five(buffer_fixed(test_alloc(5), 5));
}

TEST(buffer_can_fill_its_arena)
{
    Arena mem;
    Error err;
    CHECK_OK(arena_create(&mem, 3000, &err), err);
    Buffer buffer = buffer_make(&mem, SIZE_MAX);
    while (!buffer.overflow)
        buffer_append_byte(&buffer, 'x');
    CHECK(buffer.len >= mem.cap - ARENA_BLOCK_OVERHEAD && buffer.len <= mem.cap);
}
