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

Resident *residency_next(Resident *all, uint64_t budget)
{
    Resident *next = NULL;
    uint64_t used = 0;
    for (Resident *model = all; model; model = model->next) {
        model->leaving = false;
        used += model->loaded ? model->bytes : 0;
        if (model->loaded && model->unwanted && !model->users && !model->wanted_at)
            next = model;
    }

    uint64_t staying = used, promised = 0;
    for (Resident *wanted = next_wanted(all, 0); wanted;
         wanted = next_wanted(all, wanted->wanted_at)) {
        if (wanted->bytes > budget - promised)
            continue;
        /* Or one that has just left would come back at the cost of another, and so on for ever. */
        if (promised && staying > budget - promised - wanted->bytes)
            continue;
        promised += wanted->bytes;
        while (staying > budget - promised) {
            Resident *victim = next_to_leave(all);
            victim->leaving = true;
            staying -= victim->bytes;
            if (!next && !victim->users)
                next = victim;
        }
        if (!next && used <= budget - wanted->bytes)
            next = wanted;
    }
    return next;
}
