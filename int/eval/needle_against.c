/* Holds a run against the report of an earlier one. */
#include "int/eval/needle.h"
#include "rt/json_put.h"

static bool read_count(const Json *value, size_t least, size_t most, size_t *out)
{
    uint64_t count = 0;
    bool ok = json_to_u64(value, &count) && count >= least && count <= most;
    *out = (size_t)count;
    return ok;
}

static bool read_steps(const Json *list, size_t least, size_t most, Steps *out)
{
    out->count = json_count(list);
    bool ok = out->count >= 1 && out->count <= MAX_STEPS;
    for (size_t i = 0; ok && i < out->count; i++)
        ok =
            read_count(json_at(list, i), i ? out->values[i - 1] + 1 : least, most, &out->values[i]);
    return ok;
}

static bool read_found(const Json *report, const NeedlePlan *plan, size_t length, size_t depth,
                       size_t *out)
{
    const Json *row = json_at(json_get(report, "grid"), length);
    return read_count(json_at(json_get(row, "found"), depth), 0, plan->trials, out);
}

bool needle_read_plan(const Json *report, NeedlePlan *out, Error *err)
{
    if (!json_equals(json_get(report, "format"), EVAL_FORMAT) ||
        !json_equals(json_get(report, "eval"), "needle") || !json_get(report, "grid"))
        return fail(err, "it is not the output of 'engine eval needle --json'");
    if (record_count(report, "version") != EVAL_VERSION)
        return fail(err, "it has version %llu, and this program reads %d; run it again",
                    (unsigned long long)record_count(report, "version"), EVAL_VERSION);
    const Json *settings = json_get(report, "settings");
    if (!read_steps(json_get(settings, "lengths"), 1, NEEDLE_MAX_LENGTH, &out->lengths) ||
        !read_steps(json_get(settings, "depths"), 0, 100, &out->depths) ||
        !read_count(json_get(settings, "trials"), 1, NEEDLE_MAX_TRIALS, &out->trials) ||
        !read_count(json_get(settings, "token_cap"), 1, NEEDLE_MAX_LENGTH, &out->token_cap) ||
        !json_to_u64(json_get(settings, "seed"), &out->seed) ||
        !json_to_bool(json_get(settings, "raw"), &out->raw))
        return fail(err, "its settings are damaged");
    size_t all = 0;
    for (size_t cell = 0, found; cell < out->lengths.count * out->depths.count; cell++) {
        if (!read_found(report, out, cell / out->depths.count, cell % out->depths.count, &found))
            return fail(err, "its grid is damaged");
        all += found;
    }
    return all || fail(err, "that run found no needle, so none could do worse");
}

size_t needle_put_regressions(const Json *before, const NeedlePlan *plan, const Ledger *ledger,
                              size_t tolerance, JsonWriter *w)
{
    size_t count = 0;
    put_count(w, "tolerance", tolerance);
    open_array(w, "regressions");
    for (size_t length = 0; length < plan->lengths.count; length++) {
        for (size_t depth = 0; depth < plan->depths.count; depth++) {
            size_t then, now = needles_found(plan, ledger, length, depth);
            ASSERT(read_found(before, plan, length, depth, &then));
            if (100 * then <= 100 * now + tolerance * plan->trials)
                continue;
            json_begin_object(w);
            put_count(w, "length", plan->lengths.values[length]);
            put_count(w, "depth", plan->depths.values[depth]);
            put_count(w, "before", then);
            put_count(w, "found", now);
            json_end_object(w);
            count++;
        }
    }
    json_end_array(w);
    return count;
}
