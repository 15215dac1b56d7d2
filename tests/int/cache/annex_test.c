/* Windows and recurrent states in the cache, with a hash of the tokens so far as their contents. */
#include "int/cache/prefix_tree.h"
#include "int/cache/snapshots.h"
#include "tests/harness.h"

enum { CONTEXT = 24 * TILE_KEYS, SEQUENCES = 3, WINDOW = 100, BATCH = 90 };

typedef struct {
    KvCache cache;
    PrefixTree tree;
    int32_t tokens[SEQUENCES][CONTEXT];
} Rig;

static Rig *start(KvShape shape)
{
    Rig *rig = test_alloc(sizeof *rig);
    shape.page_bytes = CACHE_LINE;
    shape.pages = (SEQUENCES + 1) * CONTEXT / TILE_KEYS;
    shape.context = CONTEXT;
    shape.sequences = SEQUENCES;
    shape.batch = BATCH;
    shape.poison = true;
    Error err;
    CHECK_OK(kv_cache_create(&rig->cache, shape, &err), err);
    prefix_tree_init(&rig->tree, &rig->cache, test_arena());
    return rig;
}

static uint64_t hash_of(const int32_t *tokens, size_t count)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < count; at++)
        hash = (hash + (uint64_t)tokens[at] + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static uint64_t *entry(const KvSequence *sequence, size_t position)
{
    return (uint64_t *)sequence->window_pages[position / TILE_KEYS] + position % TILE_KEYS;
}

static void pass(Rig *rig, size_t s, size_t known, size_t guesses)
{
    KvSequence *sequence = &rig->cache.sequences[s];
    size_t first = sequence->length, end = MIN(first + known + guesses, (size_t)CONTEXT);
    if (first == end)
        return;
    CHECK(prefix_tree_reserve(&rig->tree, sequence, end));
    for (size_t at = first; at < end; at++)
        kv_append(&rig->cache, sequence, at >= first + known);
    for (size_t at = first; rig->cache.shape.window && at < end; at++)
        *entry(sequence, at) = hash_of(rig->tokens[s], at + 1);
    for (size_t at = sequence->applied; rig->cache.shape.state_bytes && at < sequence->settled;) {
        *(uint64_t *)sequence->state = hash_of(rig->tokens[s], ++at);
        uint8_t *snapshot = snapshot_due(sequence, at);
        if (snapshot)
            memcpy(snapshot, sequence->state, sizeof(uint64_t));
    }
    kv_passed(&rig->cache, sequence);
}

static void check_contents(const Rig *rig, size_t s)
{
    const KvSequence *sequence = &rig->cache.sequences[s];
    size_t wrong = 0, settled = sequence->settled;
    for (size_t at = settled - MIN(settled, WINDOW - 1U);
         rig->cache.shape.window && at < sequence->length; at += 7)
        wrong += *entry(sequence, at) != hash_of(rig->tokens[s], at + 1);
    for (size_t at = 0; at < MIN(rig->cache.shape.sink_pages * TILE_KEYS, settled); at += 7)
        wrong += *entry(sequence, at) != hash_of(rig->tokens[s], at + 1);
    if (rig->cache.shape.state_bytes && settled)
        wrong += *(uint64_t *)sequence->state != hash_of(rig->tokens[s], settled);
    CHECK_EQ(wrong, 0);
}

static void leave(Rig *rig, size_t s)
{
    prefix_tree_add(&rig->tree, &rig->cache.sequences[s], rig->tokens[s]);
    kv_truncate(&rig->cache, &rig->cache.sequences[s], 0);
}

static void run_at_random(Rig *rig)
{
    size_t reused = 0, longest = 0;
    for (int round = 0; round < 2500; round++) {
        size_t s = test_random() % SEQUENCES, action = test_random() % 40;
        KvSequence *sequence = &rig->cache.sequences[s];
        size_t kept = sequence->length - test_random() % (sequence->length - sequence->settled + 1);
        if (action == 0) {
            leave(rig, s);
        } else if (action < 6) {
            prefix_tree_add(&rig->tree, sequence, rig->tokens[s]);
        } else if (action < 10) { /* wrong guesses, and then a text that parts from the others */
            kv_truncate(&rig->cache, sequence, kept);
            CHECK_EQ(sequence->length, kept);
            for (size_t at = kept; at < CONTEXT; at++)
                rig->tokens[s][at] = at % 151 == 99 && test_random() % 4 == 0;
        } else if (action < 18) {
            size_t most = test_random() % CONTEXT;
            reused += prefix_tree_extend(&rig->tree, sequence, rig->tokens[s], most) > 0;
        } else {
            pass(rig, s, action % 2 ? test_random() % (BATCH - 10) : 0, test_random() % 10);
        }
        longest = MAX(longest, sequence->length);
        check_contents(rig, test_random() % SEQUENCES);
        check_contents(rig, s);
    }
    CHECK(reused > 10 && longest > CONTEXT / 2);
    for (size_t s = 0; s < SEQUENCES; s++)
        leave(rig, s);
    prefix_tree_clear(&rig->tree);
    for (size_t page = 0; page < rig->cache.shape.pages; page++)
        CHECK(!rig->cache.windows.of_page[page] && !rig->cache.snapshots.of_page[page]);
}

static const KvShape windowed = { .window_bytes = TILE_KEYS * sizeof(uint64_t), .window = WINDOW };

TEST(annex_windows_stay_whole_in_far_fewer_pages)
{
    Rig *rig = start(windowed);
    CHECK(rig->cache.windows.shape.count < CONTEXT / TILE_KEYS);
    run_at_random(rig);
}

TEST(annex_snapshots_restore_the_state_of_their_prefix)
{
    run_at_random(start((KvShape){ .state_bytes = CACHE_LINE }));
}

TEST(annex_a_prefix_is_reused_only_where_its_window_is_left)
{
    Rig *rig = start(windowed);
    KvSequence *sequence = rig->cache.sequences;
    while (sequence->length < CONTEXT)
        pass(rig, 0, BATCH, 0);
    leave(rig, 0);
    CHECK_EQ(prefix_tree_extend(&rig->tree, sequence, rig->tokens[0], 200), 0);
    CHECK_EQ(prefix_tree_extend(&rig->tree, sequence, rig->tokens[0], 1001), 1001);
    kv_truncate(&rig->cache, sequence, 500);
    CHECK_EQ(sequence->length, 0);
}

static const KvShape rolling = {
    .window_bytes = TILE_KEYS * sizeof(uint64_t), .window = WINDOW, .rolls = true, .sink_pages = 2
};

TEST(annex_sinks_stay_while_the_window_rolls)
{
    run_at_random(start(rolling));
}

TEST(annex_a_prefix_is_not_reused_without_its_sinks)
{
    Rig *rig = start(rolling);
    KvSequence *sequence = rig->cache.sequences;
    while (sequence->length < CONTEXT)
        pass(rig, 0, BATCH, 0);
    uint32_t second_sink = kv_page_at(&rig->cache, sequence, 1);
    leave(rig, 0);
    CHECK_EQ(prefix_tree_extend(&rig->tree, sequence, rig->tokens[0], 1001), 1001);
    check_contents(rig, 0);
    kv_truncate(&rig->cache, sequence, 0);
    annex_drop(&rig->cache.windows, second_sink);
    CHECK_EQ(prefix_tree_extend(&rig->tree, sequence, rig->tokens[0], 1001), TILE_KEYS);
}
