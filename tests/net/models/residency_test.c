#include "net/models/residency.h"

#include "tests/harness.h"

static Resident *linked(Resident *models, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++)
        models[i].next = &models[i + 1];
    return models;
}

TEST(residency_unloads_the_idle_model_that_was_used_longest_ago)
{
    Resident m[] = { { .bytes = 3, .loaded = true, .used_at = 1, .users = 1 },
                     { .bytes = 3, .loaded = true, .used_at = 3 },
                     { .bytes = 3, .loaded = true, .used_at = 2 },
                     { .bytes = 4 } };
    CHECK(residency_next(linked(m, 4), 10, 0) == NULL);
    m[3].wanted_at = 4;
    CHECK(residency_next(m, 13, 0) == &m[3]);
    CHECK(residency_next(m, 10, 0) == &m[2] && !m[0].leaving && !m[1].leaving);
    m[2].loaded = false;
    CHECK(residency_next(m, 10, 0) == &m[3]);
}

TEST(residency_makes_room_on_the_gpu_too)
{
    Resident m[] = { { .bytes = 1, .video_bytes = 4, .loaded = true, .used_at = 2 },
                     { .bytes = 1, .video_bytes = 4, .loaded = true, .used_at = 1 },
                     { .bytes = 1, .video_bytes = 4, .wanted_at = 3 } };
    CHECK(residency_next(linked(m, 3), 10, 12) == &m[2]);
    CHECK(residency_next(m, 10, 11) == &m[1] && !m[0].leaving);
    m[1].loaded = false;
    CHECK(residency_next(m, 10, 11) == &m[2]);
}

TEST(residency_lets_a_later_model_overtake_only_if_both_fit)
{
    Resident m[] = { { .bytes = 5, .loaded = true, .users = 1 },
                     { .bytes = 8, .wanted_at = 1 },
                     { .bytes = 3, .wanted_at = 2 } };
    CHECK(residency_next(linked(m, 3), 10, 0) == NULL && m[0].leaving);
    m[2].bytes = 2;
    CHECK(residency_next(m, 10, 0) == &m[2]);
    m[1].wanted_at = 0;
    CHECK(residency_next(m, 10, 0) == &m[2] && !m[0].leaving);
}

TEST(residency_sends_nobody_away_for_a_model_that_would_overtake)
{
    Resident m[] = { { .bytes = 3, .loaded = true, .used_at = 1, .users = 1 },
                     { .bytes = 3, .loaded = true, .used_at = 2, .users = 1 },
                     { .bytes = 9, .wanted_at = 3 },
                     { .bytes = 3, .wanted_at = 4 } };
    CHECK(residency_next(linked(m, 4), 12, 0) == NULL && m[0].leaving && !m[1].leaving);
}

enum { MODELS = 6, BUDGET = 12, LONGEST_ANSWER = 5 };

typedef struct {
    Resident models[MODELS];
    uint64_t busy_until[MODELS];
    uint64_t now, ticks;
} World;

static void grant(World *world, size_t i)
{
    Resident *model = &world->models[i];
    model->users = 1;
    model->wanted_at = 0;
    model->used_at = ++world->ticks;
    world->busy_until[i] = world->now + (uint64_t)test_random_range(2, LONGEST_ANSWER);
}

/* As the store's loader does, until there is nothing to do. */
static void settle(World *world)
{
    for (Resident *next = world->models; next;) {
        next = residency_next(world->models, BUDGET, 0);
        if (next) {
            CHECK(!next->users);
            next->loaded = !next->loaded;
        }
        uint64_t used = 0;
        for (size_t i = 0; i < MODELS; i++) {
            Resident *model = &world->models[i];
            used += model->loaded ? model->bytes : 0;
            if (model->loaded && !model->leaving && model->wanted_at)
                grant(world, i);
        }
        CHECK(used <= BUDGET);
    }
}

/* Most models are asked for so often that they would never be idle if they were left alone. */
TEST(residency_keeps_the_budget_and_starves_nobody)
{
    for (int round = 0; round < 200; round++) {
        World world = { 0 };
        uint64_t asked_at[MODELS] = { 0 };
        linked(world.models, MODELS);
        for (size_t i = 0; i < MODELS; i++)
            world.models[i].bytes = (uint64_t)test_random_range(1, BUDGET);
        for (; world.now < 300; world.now++, settle(&world)) {
            for (size_t i = 0; i < MODELS; i++) {
                Resident *model = &world.models[i];
                model->users = world.now < world.busy_until[i];
                if (model->wanted_at) {
                    /* Each model ahead of it waits for room, and then answers. */
                    CHECK(world.now - asked_at[i] <= (uint64_t)2 * MODELS * LONGEST_ANSWER);
                } else if (test_random_range(0, i < 4 ? 0 : 9) == 0) {
                    asked_at[i] = world.now;
                    model->wanted_at = ++world.ticks;
                }
            }
        }
    }
}
