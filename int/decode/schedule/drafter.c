#include "int/decode/schedule/drafter.h"

#include "int/cache/prefix_tree.h"

enum {
    DRAFTER_BLOCKS = 3,
    OVERALL_PRIOR_PERCENT = 70,
    BEST_CHANCE = CHANCE_ONE * 9 / 10, /* a draft that would not pay at this is never tried */
    FIRST_REST = 8,
};

/* By how far the draft's own log-probability for its guess is below 0, in hundredths. */
static const struct {
    uint8_t most_doubt, prior_percent;
} grades[DRAFT_GRADES] = { { 2, 97 },  { 6, 93 },  { 12, 88 },  { 25, 78 },
                           { 45, 66 }, { 75, 52 }, { 125, 40 }, { UINT8_MAX, 28 } };

struct Drafter {
    const TextModel *model;
    PrefixTree tree;
    Sampler *sampler;
    uint32_t pass_cost; /* relative to a step of the model */
    size_t stride;      /* between rows of logits: padding may make either vocabulary the larger */
    int32_t *logits;
    Row *rows;
};

static size_t logit_stride(const TextModel *model)
{
    return MAX(instance_info(model->draft)->vocabulary, instance_info(model->instance)->vocabulary);
}

size_t drafter_size(const TextModel *model)
{
    const InstanceInfo *info = instance_info(model->draft);
    return sizeof(Drafter) + info->sequences * logit_stride(model) * sizeof(int32_t) +
           (info->batch + info->sequences) * sizeof(Row) +
           prefix_tree_size(instance_cache(model->draft)) +
           (size_t)DRAFTER_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

Drafter *drafter_create(const Target *target, Sampler *sampler, Arena *mem)
{
    const TextModel *model = target->model;
    const InstanceInfo *info = instance_info(model->draft);
    Drafter *drafter = ARENA_NEW(mem, Drafter);
    ASSERT(drafter);
    /* A pass takes about as long as reading the weights, and a small model a quarter more. */
    uint64_t cost =
        info->weight_bytes * (CHANCE_ONE * 5 / 4) / instance_info(model->instance)->weight_bytes;
    *drafter = (Drafter){ .model = model,
                          .sampler = sampler,
                          .pass_cost = (uint32_t)MIN(cost, (uint64_t)CHANCE_ONE),
                          .stride = logit_stride(model) };
    drafter->logits = ARENA_ARRAY(mem, int32_t, info->sequences * drafter->stride);
    drafter->rows = ARENA_ARRAY(mem, Row, info->batch + info->sequences);
    ASSERT(drafter->logits && drafter->rows);
    prefix_tree_init(&drafter->tree, instance_cache(model->draft), mem);
    return drafter;
}

void drafter_destroy(Drafter *drafter)
{
    prefix_tree_clear(&drafter->tree);
}

/* ---- Guessing ---- */

/* What the seats of one step share. */
typedef struct {
    Drafter *drafter;
    const Pace *pace;
    Yield yield;
    size_t room;
} Round;

static bool is_forced(const Round *round, const Seat *seat)
{
    return seat->guesses < round->drafter->model->min_guesses;
}

static bool pass_would_pay(const Round *round, uint32_t chance)
{
    return yield_would_rise(round->yield, chance,
                            round->pace->row_cost + round->drafter->pass_cost);
}

static bool wants_pass(const Round *round, const Seat *seat)
{
    uint32_t next = odds_chance(seat->draft.overall, OVERALL_PRIOR_PERCENT);
    return is_forced(round, seat) ||
           pass_would_pay(round, chance_of_both(seat->draft.chance, next));
}

/* A draft that has stopped paying is tried again, ever more rarely. */
static bool wants_first_pass(const Round *round, Seat *seat)
{
    SeatDraft *draft = &seat->draft;
    draft->chance = CHANCE_ONE;
    if (wants_pass(round, seat)) {
        draft->rest = draft->next_rest = FIRST_REST;
        return true;
    }
    if (!pass_would_pay(round, BEST_CHANCE))
        return false;
    if (draft->rest > 0) {
        draft->rest--;
        return false;
    }
    draft->rest = draft->next_rest = MAX(2 * draft->next_rest, (size_t)FIRST_REST);
    return true;
}

/* Adds rows for up to `most` tokens that the draft has not seen, with logits if that is all. */
static size_t add_rows(Drafter *drafter, const Seat *seat, size_t most, int32_t *logits, Row *rows)
{
    KvSequence *sequence = seat->draft.sequence;
    const int32_t *tokens = seat->job->sequence;
    size_t end = job_length(seat->job) + seat->guesses;
    if (end - sequence->length > TILE_KEYS)
        prefix_tree_extend(&drafter->tree, sequence, tokens, end - 1);
    size_t start = sequence->length, count = MIN(end - start, most);
    if (!prefix_tree_reserve(&drafter->tree, sequence, start + count))
        return 0;
    size_t vocabulary = instance_info(drafter->model->draft)->vocabulary;
    for (size_t i = 0, at = start; i < count; i++, at++)
        rows[i] = (Row){ sequence, (uint32_t)at, (size_t)tokens[at] < vocabulary ? tokens[at] : 0,
                         at + 1 == end ? logits : NULL, at >= job_length(seat->job) };
    return count;
}

/* Returns the seats that got logits, which it moves to the front. */
static size_t run_pass(Drafter *drafter, Seat **seats, size_t count)
{
    size_t rows = 0, ready = 0, spare = instance_info(drafter->model->draft)->batch;
    for (size_t i = 0; i < count; i++) {
        size_t added = add_rows(drafter, seats[i], 1 + spare,
                                drafter->logits + ready * drafter->stride, drafter->rows + rows);
        rows += added;
        spare -= added - (added > 0);
        if (added && drafter->rows[rows - 1].logits)
            seats[ready++] = seats[i];
    }
    instance_forward(drafter->model->draft, drafter->rows, rows);
    return ready;
}

static uint8_t grade_of(int64_t logprob)
{
    uint8_t grade = 0;
    while (grade < DRAFT_GRADES - 1 && -logprob * 100 >> LOGPROB_BITS >= grades[grade].most_doubt)
        grade++;
    return grade;
}

/* Takes the draft's next token as a guess, if that is worth a row. */
static bool take_guess(Round *round, Seat *seat, const int32_t *logits)
{
    Sampler *sampler = round->drafter->sampler;
    Job *job = seat->job;
    SeatDraft *draft = &seat->draft;
    /* Without the grammar, whose state is that of the real answer. */
    SamplerRules rules = { .sampling = job->rules.sampling,
                           .biases = job->rules.biases,
                           .bias_count = job->rules.bias_count,
                           .choice = job->rules.choice,
                           .ignore_eos = job->rules.ignore_eos };
    size_t position = job_length(job) + seat->guesses;
    TokenScore guess = { sampler_choose(sampler, &rules, logits, job->sequence, position), 0 };
    sampler_score(sampler, logits, &guess, NULL, 0);
    uint8_t grade = grade_of(guess.logprob);
    draft->tokens[draft->count] = guess.id;
    draft->grades[draft->count++] = grade;

    draft->chance =
        chance_of_both(draft->chance, odds_chance(draft->odds[grade], grades[grade].prior_percent));
    if (job->target->roles[guess.id] == ROLE_END || !round->room ||
        !(is_forced(round, seat) ||
          yield_would_rise(round->yield, draft->chance, round->pace->row_cost)))
        return false;
    job->sequence[position] = guess.id;
    seat->guesses++;
    round->room--;
    round->yield.tokens += draft->chance;
    round->yield.cost += round->pace->row_cost;
    return true;
}

void drafter_guess(Drafter *drafter, Seat **seats, size_t count, size_t room, const Pace *pace,
                   Yield yield)
{
    Round round = { drafter, pace, yield, room };
    size_t active = 0;
    for (size_t i = 0; i < count; i++)
        if (wants_first_pass(&round, seats[i]))
            seats[active++] = seats[i];
    while (active && round.room) {
        size_t ready = run_pass(drafter, seats, active);
        round.yield.cost += drafter->pass_cost;
        active = 0;
        for (size_t i = 0; i < ready; i++) {
            Seat *seat = seats[i];
            if (take_guess(&round, seat, drafter->logits + i * drafter->stride) &&
                seat->guesses < seat_guess_limit(seat) && wants_pass(&round, seat))
                seats[active++] = seat;
        }
    }
}

/* ---- Afterwards ---- */

void drafter_learn(Drafter *drafter, Seat *seat)
{
    SeatDraft *draft = &seat->draft;
    size_t before = seat->before, length = job_length(seat->job);
    bool hit = true;
    for (size_t i = 0; hit && i < MIN(draft->count, length - before); i++) {
        hit = draft->tokens[i] == seat->job->sequence[before + i];
        odds_record(&draft->odds[draft->grades[i]], hit);
        odds_record(&draft->overall, hit);
    }
    draft->count = 0;
    kv_truncate(drafter->tree.cache, draft->sequence,
                MIN(draft->sequence->length, seat_lasting_rows(seat)));
}

void drafter_leave(Drafter *drafter, Seat *seat)
{
    prefix_tree_add(&drafter->tree, seat->draft.sequence, seat->job->sequence);
    kv_truncate(drafter->tree.cache, seat->draft.sequence, 0);
}
