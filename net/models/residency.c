#include "net/models/residency.h"

static bool goes_before(const Resident *a, const Resident *b)
{
    if ((a->users == 0) != (b->users == 0))
        return a->users == 0;
    if (a->unwanted != b->unwanted)
        return a->unwanted;
    return a->used_at < b->used_at;
}

static Resident *next_to_leave(Resident *all)
{
    Resident *best = NULL;
    for (Resident *model = all; model; model = model->next)
        if (model->loaded && !model->leaving && (!best || goes_before(model, best)))
            best = model;
    return best;
}

static Resident *next_wanted(Resident *all, uint64_t after)
{
    Resident *best = NULL;
    for (Resident *model = all; model; model = model->next)
        if (!model->loaded && model->wanted_at > after &&
            (!best || model->wanted_at < best->wanted_at))
            best = model;
    return best;
}

typedef struct {
    uint64_t host, video;
} Room;

static Room with(Room room, const Resident *model)
{
    return (Room){ room.host + model->bytes, room.video + model->video_bytes };
}

static bool fit_together(Room a, Room b, Room budget)
{
    return a.host + b.host <= budget.host && a.video + b.video <= budget.video;
}

Resident *residency_next(Resident *all, uint64_t host_budget, uint64_t video_budget)
{
    const Room budget = { host_budget, video_budget }, none = { 0 };
    Resident *next = NULL;
    Room used = none;
    for (Resident *model = all; model; model = model->next) {
        model->leaving = false;
        used = model->loaded ? with(used, model) : used;
        if (model->loaded && model->unwanted && !model->users && !model->wanted_at)
            next = model;
    }

    Room staying = used, promised = none;
    for (Resident *wanted = next_wanted(all, 0); wanted;
         wanted = next_wanted(all, wanted->wanted_at)) {
        /* Or one that has just left would come back at the cost of another, and so on for ever. */
        if (!fit_together(promised.host ? staying : none, with(promised, wanted), budget))
            continue;
        promised = with(promised, wanted);
        while (!fit_together(staying, promised, budget)) {
            Resident *victim = next_to_leave(all);
            victim->leaving = true;
            staying = (Room){ staying.host - victim->bytes, staying.video - victim->video_bytes };
            if (!next && !victim->users)
                next = victim;
        }
        if (!next && fit_together(used, with(none, wanted), budget))
            next = wanted;
    }
    return next;
}
