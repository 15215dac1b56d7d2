#include "tok/grammar/automaton.h"

#include "rt/sort.h"

enum {
    WORK_MAX = 1 << 21, /* items handled between two rests */
    SETS_MAX = STATE_UNKNOWN,
    ITEMS_MAX = 1 << 20,
    SCRATCH_MAX = 1 << 17,
    BUCKET_BITS = 13,
    SPARE_SETS = 1 << 13, /* new ones that are worth a collection */
    SPARE_ITEMS = 1 << 17,
    SORT_COST = 4, /* of an item, in units of work */
    SET_BITS = 16,
};

_Static_assert(ELEMENT_BITS + REPEAT_BITS + SET_BITS <= 64, "an item is one word");

/* Its items ascend. None is at an ELEMENT_END: the items that it would resume stand in its place,
 * so a rule that ends by calling another adds no depth. They only name earlier sets. */
struct ItemSet {
    uint32_t first, count;
    uint32_t ready_first, ready_count; /* once expanded: every item that could take a byte next */
    uint64_t visit;
    State next_in_bucket;
    bool expanded, accepts;
};

struct Call {
    Item resume;
    uint32_t previous; /* call of the same rule */
};

static Item item_make(uint32_t element, uint32_t repeats, State resume)
{
    return ((Item)element << REPEAT_BITS | repeats) << SET_BITS | resume;
}

static uint32_t item_element(Item item)
{
    return (uint32_t)(item >> (REPEAT_BITS + SET_BITS));
}

static bool check(Automaton *a, bool within_bounds)
{
    a->gave_up |= !within_bounds;
    return !a->gave_up;
}

static bool spend(Automaton *a, uint32_t work)
{
    return !a->gave_up && check(a, (a->work += work) <= WORK_MAX);
}

/* ---- Sets ---- */

static State *bucket_of(Automaton *a, const Item *items, uint32_t count)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++)
        hash = (hash ^ hash >> 32 ^ items[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return &a->buckets[hash >> (64 - BUCKET_BITS)];
}

/* Makes a set of the next `count` items of the pool. */
static State add_set(Automaton *a, State *bucket, uint32_t count)
{
    State set = (State)a->set_count++;
    a->sets[set] = (ItemSet){ .first = a->item_count, .count = count, .next_in_bucket = *bucket };
    a->item_count += count;
    memset(&a->steps[set * a->grammar.class_count], 0xFF, a->grammar.class_count * sizeof(State));
    return *bucket = set;
}

static uint32_t sort_distinct(Item *items, uint32_t count)
{
    sort_u64(items, count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (kept == 0 || items[i] != items[kept - 1])
            items[kept++] = items[i];
    return kept;
}

static void begin_set(Automaton *a)
{
    a->gathered_count = 0;
    a->visit++;
}

/* True the first time that the set is met since a->visit changed. */
static bool first_visit(Automaton *a, State set)
{
    bool first = a->sets[set].visit != a->visit;
    a->sets[set].visit = a->visit;
    return first;
}

static void gather(Automaton *a, Item item)
{
    const Item *items = &item;
    uint32_t count = 1;
    if (a->grammar.elements[item_element(item)].kind == ELEMENT_END) {
        items = &a->items[a->sets[(State)item].first];
        count = first_visit(a, (State)item) ? a->sets[(State)item].count : 0;
    }
    if (spend(a, SORT_COST * count) && check(a, a->gathered_count + count <= SCRATCH_MAX))
        for (uint32_t i = 0; i < count; i++)
            a->gathered[a->gathered_count++] = items[i];
}

static State end_set(Automaton *a)
{
    uint32_t count = a->gave_up ? 0 : sort_distinct(a->gathered, a->gathered_count);
    if (count == 0)
        return STATE_DEAD;
    State *bucket = bucket_of(a, a->gathered, count);
    size_t bytes = count * sizeof(Item);
    for (State set = *bucket; set && spend(a, 1); set = a->sets[set].next_in_bucket)
        if (a->sets[set].count == count && spend(a, count) &&
            memcmp(&a->items[a->sets[set].first], a->gathered, bytes) == 0)
            return set;
    if (!check(a, a->set_count < SETS_MAX && a->item_count + count <= ITEMS_MAX))
        return STATE_DEAD;
    memcpy(&a->items[a->item_count], a->gathered, bytes);
    return add_set(a, bucket, count);
}

/* ---- Expanding a set ---- */

static void add_call(Automaton *a, uint32_t rule, Item resume)
{
    if (!check(a, a->call_count < SCRATCH_MAX))
        return;
    if (!a->last_call[rule]) {
        uint32_t at = a->called_count++;
        for (; at && a->called[(at - 1) / 2] > rule; at = (at - 1) / 2)
            a->called[at] = a->called[(at - 1) / 2];
        a->called[at] = rule;
    }
    a->calls[a->call_count] = (Call){ resume, a->last_call[rule] };
    a->last_call[rule] = ++a->call_count;
}

static uint32_t take_earliest_called(Automaton *a)
{
    uint32_t *heap = a->called;
    uint32_t earliest = heap[0];
    uint32_t last = heap[--a->called_count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < a->called_count; at = child, child = 2 * at + 1) {
        child += child + 1 < a->called_count && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return earliest;
}

/* Goes from an item as far as it can without a byte. Returns the element at which it stopped. */
static ElementKind follow(Automaton *a, Item item)
{
    State resume = (State)item;
    uint32_t repeats = (uint32_t)(item >> SET_BITS) & REPEAT_MAX;
    for (uint32_t at = item_element(item); spend(a, 1); at++, repeats = 0) {
        const Element *element = &a->grammar.elements[at];
        if (element->kind == ELEMENT_BYTE && check(a, a->ready_count < SCRATCH_MAX))
            a->ready[a->ready_count++] = item_make(at, 0, resume);
        if (element->kind != ELEMENT_CALL)
            return element->kind;
        /* Without a maximum, counting stops at the minimum, so that the loop has one state. */
        uint32_t next =
            MIN(repeats + 1, element->max == REPEAT_FOREVER ? element->min : element->max);
        add_call(a, element->rule,
                 next == element->max ? item_make(at + 1, 0, resume) : item_make(at, next, resume));
        if (repeats < element->min)
            break;
    }
    return ELEMENT_CALL;
}

/* Follows the set's items, and those that resume when their rules end here. */
static bool follow_set(Automaton *a, State set)
{
    bool accepts = false;
    a->visit++;
    a->resumed[0] = set;
    for (a->resumed_count = 1; a->resumed_count && !a->gave_up;) {
        ItemSet from = a->sets[a->resumed[--a->resumed_count]];
        for (uint32_t i = 0; i < from.count; i++) {
            Item item = a->items[from.first + i];
            ElementKind stop = follow(a, item);
            accepts |= stop == ELEMENT_ACCEPT;
            if (stop == ELEMENT_END && first_visit(a, (State)item))
                a->resumed[a->resumed_count++] = (State)item;
        }
    }
    return accepts;
}

/* In the grammar's order, all calls of a rule are known before it is entered, and it is entered
 * once for them all. Its empty match needs no resuming: the caller has stepped over it. */
static void enter_called_rules(Automaton *a)
{
    const Grammar *grammar = &a->grammar;
    while (a->called_count && !a->gave_up) {
        uint32_t rule = take_earliest_called(a);
        begin_set(a);
        for (uint32_t call = a->last_call[rule]; call; call = a->calls[call - 1].previous)
            gather(a, a->calls[call - 1].resume);
        a->last_call[rule] = 0;
        State resume = end_set(a);
        for (uint32_t i = grammar->rule_starts[rule]; i < grammar->rule_starts[rule + 1]; i++)
            follow(a, item_make(grammar->starts[i], 0, resume));
    }
}

static void mark_dead_steps(Automaton *a, State set)
{
    const Grammar *grammar = &a->grammar;
    int32_t change[257] = { 0 }; /* in the number of items that take a class, from the one before */
    for (uint32_t i = 0; i < a->ready_count; i++) {
        const Element *element = &grammar->elements[item_element(a->ready[i])];
        change[grammar->classes[element->min]]++;
        change[grammar->classes[element->max] + 1]--;
    }
    int32_t takers = 0;
    for (uint32_t i = 0; i < grammar->class_count; i++)
        if ((takers += change[i]) == 0)
            a->steps[set * grammar->class_count + i] = STATE_DEAD;
}

static const ItemSet *expand(Automaton *a, State state)
{
    ItemSet *set = &a->sets[state];
    if (set->expanded || a->gave_up)
        return set;
    a->ready_count = a->call_count = 0;
    bool accepts = follow_set(a, state);
    enter_called_rules(a);
    if (!check(a, a->item_count + a->ready_count <= ITEMS_MAX))
        return set;
    mark_dead_steps(a, state);
    copy_bytes(&a->items[a->item_count], a->ready, a->ready_count * sizeof(Item));
    set->ready_first = a->item_count;
    set->ready_count = a->ready_count;
    a->item_count += a->ready_count;
    set->accepts = accepts;
    set->expanded = true;
    return set;
}

State automaton_find_step(Automaton *a, State from, uint8_t byte)
{
    const ItemSet *set = expand(a, from);
    if (!spend(a, set->ready_count / 2))
        return STATE_DEAD;
    begin_set(a);
    for (uint32_t i = 0; i < set->ready_count; i++) {
        Item item = a->items[set->ready_first + i];
        const Element *element = &a->grammar.elements[item_element(item)];
        if (byte >= element->min && byte <= element->max)
            gather(a, item + item_make(1, 0, 0));
    }
    return a->steps[from * a->grammar.class_count + a->grammar.classes[byte]] = end_set(a);
}

bool automaton_accepts(Automaton *a, State state)
{
    return expand(a, state)->accepts;
}

bool automaton_continues(Automaton *a, State state)
{
    return expand(a, state)->ready_count > 0;
}

State automaton_start(Automaton *a)
{
    begin_set(a);
    gather(a, item_make(0, 0, STATE_DEAD));
    return end_set(a);
}

/* ---- Memory ---- */

/* Slides the sets that root needs to the front. Their order stays, so their items still ascend. */
static State collect(Automaton *a, State root)
{
    a->sets[root].visit = ++a->visit;
    for (State set = root; set; set--)
        for (uint32_t i = 0; a->sets[set].visit == a->visit && i < a->sets[set].count; i++)
            a->sets[(State)a->items[a->sets[set].first + i]].visit = a->visit;
    State *moved = a->resumed;
    moved[STATE_DEAD] = STATE_DEAD;
    memset(a->buckets, 0, sizeof(State) << BUCKET_BITS);
    a->set_count = 1;
    a->item_count = 0;
    for (uint32_t old = 1; old <= root; old++) {
        ItemSet set = a->sets[old];
        if (set.visit != a->visit)
            continue;
        Item *items = &a->items[a->item_count];
        for (uint32_t i = 0; i < set.count; i++) {
            Item item = a->items[set.first + i];
            items[i] = item - (State)item + moved[(State)item];
        }
        moved[old] = add_set(a, bucket_of(a, items, set.count), set.count);
    }
    a->kept_sets = a->set_count;
    a->kept_items = a->item_count;
    return moved[root];
}

bool automaton_rest(Automaton *a, State *state)
{
    a->work = 0;
    if (a->set_count < a->kept_sets + SPARE_SETS && a->item_count < a->kept_items + SPARE_ITEMS)
        return false;
    *state = collect(a, *state);
    return true;
}

size_t automaton_size(const Grammar *grammar)
{
    enum { BLOCKS = 13 };
    return grammar->element_count * sizeof(Element) +
           (grammar->start_count + 3 * grammar->rule_count + 1) * sizeof(uint32_t) +
           SETS_MAX * (sizeof(ItemSet) + (grammar->class_count + 1) * sizeof(State)) +
           ITEMS_MAX * sizeof(Item) + (sizeof(State) << BUCKET_BITS) +
           SCRATCH_MAX * (2 * sizeof(Item) + sizeof(Call)) + (size_t)BLOCKS * ARENA_BLOCK_OVERHEAD;
}

static const void *copy_of(const void *items, size_t count, size_t size, Arena *mem)
{
    void *copy = arena_array(mem, count, size);
    if (copy)
        copy_bytes(copy, items, count * size);
    return copy;
}

bool automaton_init(Automaton *a, const Grammar *grammar, Arena *mem)
{
    Grammar *copy = &a->grammar;
    *copy = *grammar;
    copy->elements = copy_of(grammar->elements, grammar->element_count, sizeof(Element), mem);
    copy->starts = copy_of(grammar->starts, grammar->start_count, sizeof(uint32_t), mem);
    copy->rule_starts =
        copy_of(grammar->rule_starts, grammar->rule_count + 1, sizeof(uint32_t), mem);
    a->last_call = ARENA_ARRAY(mem, uint32_t, grammar->rule_count);
    a->called = ARENA_ARRAY(mem, uint32_t, grammar->rule_count);
    a->buckets = ARENA_ARRAY(mem, State, 1 << BUCKET_BITS);
    a->steps = ARENA_ARRAY(mem, State, (size_t)SETS_MAX * grammar->class_count);
    a->sets = ARENA_ARRAY(mem, ItemSet, SETS_MAX);
    a->resumed = ARENA_ARRAY(mem, State, SETS_MAX);
    a->items = ARENA_ARRAY(mem, Item, ITEMS_MAX);
    a->gathered = ARENA_ARRAY(mem, Item, SCRATCH_MAX);
    a->ready = ARENA_ARRAY(mem, Item, SCRATCH_MAX);
    a->calls = ARENA_ARRAY(mem, Call, SCRATCH_MAX);
    a->set_count = 1; /* STATE_DEAD, whose zeroed steps lead to itself */
    return copy->elements && copy->starts && copy->rule_starts && a->last_call && a->called &&
           a->buckets && a->steps && a->sets && a->resumed && a->items && a->gathered && a->ready &&
           a->calls;
}
