#include "rt/str.h"
#include "tok/grammar/trie.h"

/* While the trie is built, an id has above it 0 if the token has ended, else its next byte + 1. */
enum { ID_BITS = 22, ID_MASK = (1 << ID_BITS) - 1, KEYS = 257, FEW = 32 };

/* The ids from `next` to `end` that have yet to become children of a node. */
typedef struct {
    uint32_t node, next, end;
} Branch;

typedef struct {
    size_t bytes, longest;
} Totals;

static TokenUse use_of(const Tokenizer *tok, int32_t id)
{
    if (tokenizer_is_end_of_generation(tok, id))
        return TOKEN_ENDS;
    return tokenizer_is_sampleable(tok, id) && tokenizer_bytes(tok, id).len ? TOKEN_TEXT
                                                                            : TOKEN_NEVER;
}

static Totals totals_of(const Tokenizer *tok, size_t vocab)
{
    Totals totals = { 0 };
    for (size_t id = 0; id < vocab; id++) {
        size_t len = tokenizer_bytes(tok, (int32_t)id).len;
        totals.bytes += len;
        totals.longest = MAX(totals.longest, len);
    }
    return totals;
}

size_t token_index_size(const Tokenizer *tok, size_t vocab)
{
    enum { BLOCKS = 7 };
    Totals totals = totals_of(tok, vocab);
    return sizeof(TokenIndex) + vocab * (1 + 2 * sizeof(uint32_t)) +
           mask_words(vocab) * sizeof(uint64_t) + (totals.bytes + 1) * sizeof(TrieNode) +
           (totals.longest + 1) * sizeof(Branch) + (size_t)BLOCKS * ARENA_BLOCK_OVERHEAD;
}

static void sort_by_key(uint32_t *ids, uint32_t count, uint32_t *spare)
{
    if (count <= FEW) {
        for (uint32_t i = 1; i < count; i++) {
            uint32_t id = ids[i], at = i;
            for (; at && ids[at - 1] > id; at--)
                ids[at] = ids[at - 1];
            ids[at] = id;
        }
        return;
    }
    uint32_t starts[KEYS + 1] = { 0 };
    for (uint32_t i = 0; i < count; i++)
        starts[(ids[i] >> ID_BITS) + 1]++;
    for (size_t key = 1; key < KEYS; key++)
        starts[key] += starts[key - 1];
    for (uint32_t i = 0; i < count; i++)
        spare[starts[ids[i] >> ID_BITS]++] = ids[i];
    memcpy(ids, spare, count * sizeof *ids);
}

/* Orders the branch's ids by their byte at depth, and steps over those that have none. */
static Branch open_branch(TokenIndex *index, Branch branch, size_t depth, uint32_t *spare)
{
    uint32_t *ids = index->ids;
    for (uint32_t i = branch.next; i < branch.end; i++) {
        ids[i] &= ID_MASK;
        Str bytes = tokenizer_bytes(index->tok, (int32_t)ids[i]);
        if (depth < bytes.len)
            ids[i] |= (bytes.ptr[depth] + 1U) << ID_BITS;
    }
    sort_by_key(ids + branch.next, branch.end - branch.next, spare);
    while (branch.next < branch.end && ids[branch.next] <= ID_MASK)
        branch.next++;
    return branch;
}

static void build_trie(TokenIndex *index, uint32_t count, Branch *path, uint32_t *spare)
{
    uint32_t depth = 0;
    path[0] = open_branch(index, (Branch){ 0, 0, count }, 0, spare);
    while (depth || path[0].next < count) {
        Branch *branch = &path[depth];
        if (branch->next == branch->end) {
            index->nodes[branch->node].skip = index->node_count;
            depth--;
            continue;
        }
        uint32_t first = branch->next;
        uint32_t key = index->ids[first] >> ID_BITS;
        while (branch->next < branch->end && index->ids[branch->next] >> ID_BITS == key)
            branch->next++;
        Branch child = { index->node_count++, first, branch->next };
        index->nodes[child.node] = (TrieNode){ 0, first, depth++, (uint8_t)(key - 1) };
        path[depth] = open_branch(index, child, depth, spare);
    }
    index->nodes[index->node_count].first = count;
}

const TokenIndex *token_index_create(const Tokenizer *tok, size_t vocab, Arena *mem)
{
    ASSERT(vocab >= 1 && vocab <= (size_t)ID_MASK + 1);
    Totals totals = totals_of(tok, vocab);
    TokenIndex *index = ARENA_NEW(mem, TokenIndex);
    if (!index || totals.bytes >= UINT32_MAX)
        return NULL;
    *index = (TokenIndex){ .tok = tok, .vocab = vocab, .longest = totals.longest };
    index->uses = ARENA_ARRAY(mem, uint8_t, vocab);
    index->end_mask = ARENA_ARRAY(mem, uint64_t, mask_words(vocab));
    index->ids = ARENA_ARRAY(mem, uint32_t, vocab);
    index->nodes = ARENA_ARRAY(mem, TrieNode, totals.bytes + 1);
    uint32_t *spare = ARENA_ARRAY(mem, uint32_t, vocab);
    Branch *path = ARENA_ARRAY(mem, Branch, totals.longest + 1);
    if (!index->uses || !index->end_mask || !index->ids || !index->nodes || !spare || !path)
        return NULL;
    uint32_t count = 0;
    for (uint32_t id = 0; id < vocab; id++) {
        TokenUse use = use_of(tok, (int32_t)id);
        index->uses[id] = (uint8_t)use;
        index->end_mask[id / 64] |= (uint64_t)(use == TOKEN_ENDS) << id % 64;
        if (use == TOKEN_TEXT)
            index->ids[count++] = id;
    }
    build_trie(index, count, path, spare);
    return index;
}
