/* The cache and its tree, with a hash of the tokens so far standing in for keys and values. */
#include "int/cache/prefix_tree.h"

#include "tests/harness.h"

enum { CONTEXT = 4 * TILE_KEYS, SEQUENCES = 4 };

typedef struct {
    KvCache cache;
    PrefixTree tree;
    int32_t tokens[SEQUENCES][CONTEXT];
} Rig;

static Rig *start(size_t pages)
{
    Rig *rig = test_alloc(sizeof *rig);
    Error err;
    KvShape shape = { TILE_KEYS * sizeof(uint64_t), pages, CONTEXT, SEQUENCES, .poison = true };
    CHECK_OK(kv_cache_create(&rig->cache, shape, &err), err);
    prefix_tree_init(&rig->tree, &rig->cache, test_arena());
    return rig;
}

static uint64_t *entry(const KvSequence *sequence, size_t position)
{
    return (uint64_t *)sequence->pages[position / TILE_KEYS] + position % TILE_KEYS;
}

static uint64_t mix(uint64_t before, int32_t token)
{
    return (before + (uint64_t)token + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static bool compute(Rig *rig, size_t s, size_t length)
{
    KvSequence *sequence = &rig->cache.sequences[s];
    if (length > sequence->length && !prefix_tree_reserve(&rig->tree, sequence, length))
        return false;
    for (size_t at = sequence->length; at < length; at++) {
        kv_append(&rig->cache, sequence, false);
        *entry(sequence, at) = mix(at ? *entry(sequence, at - 1) : 0, rig->tokens[s][at]);
    }
    return true;
}

static size_t reuse(Rig *rig, size_t s, size_t most)
{
    return prefix_tree_extend(&rig->tree, &rig->cache.sequences[s], rig->tokens[s], most);
}

static void leave(Rig *rig, size_t s)
{
    prefix_tree_add(&rig->tree, &rig->cache.sequences[s], rig->tokens[s]);
    kv_truncate(&rig->cache, &rig->cache.sequences[s], 0);
}

static void check_contents(const Rig *rig)
{
    size_t wrong = 0;
    for (size_t s = 0; s < SEQUENCES; s++) {
        const KvSequence *sequence = &rig->cache.sequences[s];
        uint64_t expected = 0;
        for (size_t at = 0; at < sequence->length; at++) {
            expected = mix(expected, rig->tokens[s][at]);
            wrong += *entry(sequence, at) != expected;
        }
    }
    CHECK_EQ(wrong, 0);
}

TEST(prefix_tree_shares_pages_and_copies_only_where_sequences_part)
{
    Rig *rig = start(8);
    CHECK(compute(rig, 0, 100));
    leave(rig, 0);
    rig->tokens[1][100] = rig->tokens[2][70] = 1;
    CHECK_EQ(reuse(rig, 0, CONTEXT), 100);
    CHECK_EQ(reuse(rig, 1, CONTEXT), 100);
    CHECK_EQ(reuse(rig, 2, CONTEXT), 70);
    CHECK_EQ(reuse(rig, 3, 30), 30);
    CHECK_EQ(rig->cache.free_count, 6);
    CHECK(compute(rig, 0, 110)); /* the first to go on from the end does so in place */
    CHECK_EQ(rig->cache.free_count, 6);
    CHECK(compute(rig, 1, 110) && compute(rig, 2, 110));
    CHECK_EQ(rig->cache.free_count, 4);
    check_contents(rig);
}

TEST(prefix_tree_merges_pages_that_were_computed_twice)
{
    Rig *rig = start(8);
    CHECK(compute(rig, 0, 128) && compute(rig, 1, 128));
    for (size_t s = 0; s < 2; s++)
        prefix_tree_add(&rig->tree, &rig->cache.sequences[s], rig->tokens[s]);
    CHECK_EQ(rig->cache.free_count, 6);
    check_contents(rig);
}

TEST(prefix_tree_drops_the_end_of_the_least_recently_used)
{
    Rig *rig = start(5);
    for (size_t s = 0; s < SEQUENCES; s++)
        rig->tokens[s][0] = (int32_t)s;
    for (size_t s = 0; s < 2; s++) {
        CHECK(compute(rig, s, 128));
        leave(rig, s);
    }
    CHECK_EQ(reuse(rig, 0, CONTEXT), 128);
    leave(rig, 0);
    CHECK(compute(rig, 2, 128));
    CHECK(!compute(rig, 3, CONTEXT)); /* and it drops nothing in vain */
    CHECK_EQ(reuse(rig, 0, CONTEXT), 128);
    CHECK_EQ(reuse(rig, 1, CONTEXT), 64);
}

TEST(prefix_tree_never_changes_or_loses_a_page)
{
    Rig *rig = start(11);
    size_t reused = 0, refused = 0;
    for (int round = 0; round < 6000; round++) {
        size_t s = test_random() % SEQUENCES;
        KvSequence *sequence = &rig->cache.sequences[s];
        size_t length = sequence->length, further = length + 1 + test_random() % 90;
        switch (test_random() % 6) {
        case 0:
            leave(rig, s);
            break;
        case 1:
            prefix_tree_add(&rig->tree, sequence, rig->tokens[s]);
            break;
        case 2: /* a wrong guess, and then a text that parts from the others */
            kv_truncate(&rig->cache, sequence, length - test_random() % (MIN(length, 20U) + 1));
            for (size_t at = sequence->length; at < CONTEXT; at++)
                rig->tokens[s][at] = at % 21 == 0 && test_random() % 4 == 0;
            break;
        case 3:
            reused += reuse(rig, s, test_random() % CONTEXT) > 0;
            break;
        default:
            refused += !compute(rig, s, MIN(further, (size_t)CONTEXT));
        }
        check_contents(rig);
    }
    CHECK(reused > 50 && refused > 10);
    for (size_t s = 0; s < SEQUENCES; s++)
        leave(rig, s);
    CHECK_EQ(rig->cache.used_count, 0);
    prefix_tree_clear(&rig->tree);
    CHECK_EQ(rig->cache.free_count, 11);
}
