#include "tok/grammar/matcher.h"

#include "tok/grammar/automaton.h"
#include "tok/grammar/trie.h"

enum { MASKS_KEPT = 32, QUICK_TOKENS = 4096 };

typedef struct {
    State state; /* STATE_DEAD if the slot is free */
    bool whole;  /* false if the walk stopped at QUICK_TOKENS */
    uint64_t last_use;
} MaskSlot;

struct Matcher {
    Automaton automaton;
    const TokenIndex *index;
    State state;
    State *path; /* of a walk: the state at each depth */
    uint64_t *masks;
    MaskSlot slots[MASKS_KEPT];
    uint64_t uses;
};

size_t matcher_size(const Grammar *grammar, const TokenIndex *index)
{
    return sizeof(Matcher) + (index->longest + 1) * sizeof(State) +
           MASKS_KEPT * mask_words(index->vocab) * sizeof(uint64_t) +
           (size_t)3 * ARENA_BLOCK_OVERHEAD + automaton_size(grammar);
}

Matcher *matcher_create(const Grammar *grammar, const TokenIndex *index, Arena *mem)
{
    Matcher *matcher = ARENA_NEW(mem, Matcher);
    if (!matcher)
        return NULL;
    matcher->index = index;
    matcher->path = ARENA_ARRAY(mem, State, index->longest + 1);
    matcher->masks = ARENA_ARRAY(mem, uint64_t, MASKS_KEPT * mask_words(index->vocab));
    if (!matcher->path || !matcher->masks || !automaton_init(&matcher->automaton, grammar, mem))
        return NULL;
    matcher_restart(matcher);
    return matcher;
}

bool matcher_gave_up(const Matcher *matcher)
{
    return matcher->automaton.gave_up;
}

static bool move_to(Matcher *matcher, State state)
{
    if (state == STATE_DEAD || matcher_gave_up(matcher))
        return false;
    matcher->state = state;
    if (automaton_rest(&matcher->automaton, &matcher->state))
        memset(matcher->slots, 0, sizeof matcher->slots);
    return true;
}

void matcher_restart(Matcher *matcher)
{
    move_to(matcher, automaton_start(&matcher->automaton));
}

static State state_after(Matcher *matcher, Str bytes)
{
    State state = matcher->state;
    for (size_t i = 0; i < bytes.len && state != STATE_DEAD; i++)
        state = automaton_step(&matcher->automaton, state, bytes.ptr[i]);
    return state;
}

static State state_after_token(Matcher *matcher, int32_t token)
{
    const TokenIndex *index = matcher->index;
    ASSERT(token >= 0 && (size_t)token < index->vocab);
    if (index->uses[token] == TOKEN_TEXT)
        return state_after(matcher, tokenizer_bytes(index->tok, token));
    return index->uses[token] == TOKEN_ENDS && matcher_may_end(matcher) ? matcher->state
                                                                        : STATE_DEAD;
}

bool matcher_accept_bytes(Matcher *matcher, Str bytes)
{
    return move_to(matcher, state_after(matcher, bytes));
}

bool matcher_accept_token(Matcher *matcher, int32_t token)
{
    return move_to(matcher, state_after_token(matcher, token));
}

bool matcher_allows(Matcher *matcher, int32_t token)
{
    return state_after_token(matcher, token) != STATE_DEAD && !matcher_gave_up(matcher);
}

bool matcher_may_end(Matcher *matcher)
{
    return automaton_accepts(&matcher->automaton, matcher->state) && !matcher_gave_up(matcher);
}

bool matcher_may_continue(Matcher *matcher)
{
    return automaton_continues(&matcher->automaton, matcher->state) && !matcher_gave_up(matcher);
}

/* Fills in the mask, unless it has more than `most` text tokens. */
static bool walk_trie(Matcher *matcher, uint64_t *mask, size_t most)
{
    const TokenIndex *index = matcher->index;
    size_t bytes = mask_words(index->vocab) * sizeof *mask;
    if (matcher_may_end(matcher))
        memcpy(mask, index->end_mask, bytes);
    else
        memset(mask, 0, bytes);
    State *path = matcher->path;
    path[0] = matcher->state;
    size_t found = 0;
    for (uint32_t at = 0; at < index->node_count && found <= most;) {
        const TrieNode *node = &index->nodes[at];
        State state = automaton_step(&matcher->automaton, path[node->depth], node->byte);
        if (state == STATE_DEAD) {
            at = node->skip;
            continue;
        }
        path[node->depth + 1] = state;
        for (uint32_t i = node->first; i < node[1].first; i++, found++)
            mask[index->ids[i] / 64] |= UINT64_C(1) << index->ids[i] % 64;
        at++;
    }
    return found <= most;
}

/* The state's own slot, or else the one that has gone unused for longest. */
static MaskSlot *slot_for_state(Matcher *matcher)
{
    MaskSlot *oldest = matcher->slots;
    for (MaskSlot *slot = matcher->slots; slot < matcher->slots + MASKS_KEPT; slot++) {
        if (slot->state == matcher->state)
            return slot;
        if (slot->last_use < oldest->last_use)
            oldest = slot;
    }
    return oldest;
}

const uint64_t *matcher_mask(Matcher *matcher, bool only_if_quick)
{
    MaskSlot *slot = slot_for_state(matcher);
    size_t words = mask_words(matcher->index->vocab);
    uint64_t *mask = matcher->masks + (size_t)(slot - matcher->slots) * words;
    if (slot->state != matcher->state || !(slot->whole || only_if_quick))
        slot->whole = walk_trie(matcher, mask, only_if_quick ? QUICK_TOKENS : SIZE_MAX);
    slot->state = matcher->state;
    slot->last_use = ++matcher->uses;
    return slot->whole ? mask : NULL;
}
