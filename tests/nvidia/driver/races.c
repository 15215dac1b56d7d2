/* Keeps a bit for each byte that a task read or wrote, but only while another task is unordered
 * with it. So a missing barrier is named whichever order was drawn. */
#include "tests/nvidia/driver/channel.h"

enum { WORDS = SMALL_PAGE / 64, BUCKETS = 1 << 12 };

typedef struct {
    Task task;
    Str name;
} Actor;

/* What one task did to one page. */
typedef struct Touch {
    struct Touch *next_in_bucket, *next_of_actor;
    const Actor *actor;
    uint64_t page;
    uint64_t read[WORDS], written[WORDS];
} Touch;

static Arena mem;
static Touch **buckets, *own_touches;
static const Actor *current, *latest[ENGINE_COUNT];

static bool are_unordered(const Task *a, const Task *b)
{
    return a->kind == b->kind ? a->group == b->group : a->epoch == b->epoch;
}

void sim_races_forget(void)
{
    if (buckets)
        arena_rewind(&mem, 0);
    buckets = NULL;
    current = latest[ON_COMPUTE] = latest[ON_COPY] = NULL;
}

bool sim_races_concern(const Task *task)
{
    if (current && current->task.epoch != task->epoch)
        sim_races_forget();
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
        if (latest[engine] && are_unordered(&latest[engine]->task, task))
            return true;
    return false;
}

static void *allocate(size_t size)
{
    Error err;
    REQUIRE(mem.base || arena_create(&mem, 16 * GIB, &err), "%s", err.text);
    void *block = arena_array(&mem, 1, size);
    ASSERT(block);
    return block;
}

void sim_races_begin(const Task *task, Str name)
{
    if (!buckets)
        buckets = allocate(BUCKETS * sizeof *buckets);
    Actor *actor = allocate(sizeof *actor);
    *actor = (Actor){ *task, name };
    current = latest[task->kind == TASK_COPY ? ON_COPY : ON_COMPUTE] = actor;
    own_touches = NULL;
}

/* The current task's touches are the newest, so they lead their buckets. */
static Touch *touch_of(uint64_t page)
{
    Touch **bucket = &buckets[page % BUCKETS];
    for (Touch *touch = *bucket; touch && touch->actor == current; touch = touch->next_in_bucket)
        if (touch->page == page)
            return touch;
    Touch *touch = allocate(sizeof *touch);
    touch->next_in_bucket = *bucket;
    touch->next_of_actor = own_touches;
    touch->actor = current;
    touch->page = page;
    return *bucket = own_touches = touch;
}

void sim_races_touch(Span span, bool is_store)
{
    for (uint64_t at = span.address, end = at + span.size; at < end;) {
        Touch *touch = touch_of(at / SMALL_PAGE);
        uint64_t count = MIN(64 - at % 64, end - at);
        (is_store ? touch->written : touch->read)[at / 64 % WORDS] |= UINT64_MAX >> (64 - count)
                                                                                        << at % 64;
        at += count;
    }
}

static void compare(const Touch *a, const Touch *b)
{
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t clash =
            (a->written[i] & (b->read[i] | b->written[i])) | (a->read[i] & b->written[i]);
        if (!clash)
            continue;
        bool a_is_first = a->actor->task.number < b->actor->task.number;
        const Actor *first = (a_is_first ? a : b)->actor, *second = (a_is_first ? b : a)->actor;
        sim_breach("no barrier comes between %.*s and %.*s, which race on 0x%llX",
                   STR_ARG(first->name), STR_ARG(second->name),
                   LONG(a->page * SMALL_PAGE + 64 * i + (size_t)__builtin_ctzll(clash)));
    }
}

void sim_races_end(void)
{
    for (const Touch *own = own_touches; own; own = own->next_of_actor)
        for (const Touch *other = own->next_in_bucket; other; other = other->next_in_bucket)
            if (other->page == own->page && are_unordered(&other->actor->task, &current->task))
                compare(own, other);
}
