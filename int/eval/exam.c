#include "int/eval/exam.h"

#include "rt/json_put.h"

#define SCRATCH_BYTES (4 * GIB) /* address space */

const char *const exam_method_words[] = { "likelihood", "letter", "generate" };

static void put_items(JsonWriter *w, const char *key, const Item *items, size_t count)
{
    uint8_t digest[SHA256_BYTES];
    items_sha256(items, count, digest);
    put_sha256(w, key, digest);
}

/* How many items are run is left out, so that a longer run can go on from a shorter one. */
static void write_settings(const Exam *exam, JsonWriter *w)
{
    put_items(w, "items_sha256", exam->items, exam->count);
    put_text(w, "method", exam_method_words[exam->method]);
    put_count(w, "shots", exam->example_count);
    if (exam->example_count)
        put_items(w, "examples_sha256", exam->examples, exam->example_count);
    if (exam->allow_too_long)
        put_count(w, "context", instance_info(exam->model->instance)->context);
    if (exam->control) {
        const TextModel *control = exam->control->model;
        put_sha256(w, "control_sha256", control->identity.sha256);
        put_count(w, "control_context", instance_info(control->instance)->context);
    }
    if (exam->method != METHOD_GENERATE)
        return;
    put_bool(w, "raw", exam->raw);
    put_count(w, "token_cap", exam->token_cap);
    if (exam->system.len)
        put_str(w, "system", exam->system);
    if (exam->template_arguments) {
        json_write_key(w, "template_arguments");
        json_write_tree(w, exam->template_arguments);
    }
}

bool exam_check_room(const Exam *exam, size_t positions, bool *too_long, Error *err)
{
    size_t context = instance_info(exam->model->instance)->context;
    *too_long = positions > context;
    if (!*too_long || exam->allow_too_long)
        return true;
    return fail(err,
                "it needs %zu tokens, and the context is %zu; raise -c%s, or give "
                "--allow-too-long",
                positions, context, exam->method == METHOD_GENERATE ? ", lower -n" : "");
}

bool exam_end_record(const Exam *exam, Ledger *ledger, Error *err)
{
    const Item *item = &exam->items[ledger->count];
    if (exam->control) {
        size_t pick;
        bool cut;
        if (!control_pick(exam->control, item, &pick, &cut, err))
            return item_blame(item, err);
        put_count(&ledger->writer, "control_pick", pick);
        put_bool(&ledger->writer, "control_correct", pick == item->right);
        put_bool(&ledger->writer, "control_cut", cut);
    }
    return ledger_end_record(ledger, err);
}

bool exam_run(const Exam *exam, Ledger *ledger, Error *err)
{
    const char *name = exam->items->choice_count ? "choices" : "answers";
    write_settings(exam, ledger_begin_setup(ledger, name, &exam->model->identity));
    Arena scratch = { 0 };
    bool ok = arena_create(&scratch, SCRATCH_BYTES, err) &&
              (exam->method == METHOD_GENERATE ? exam_by_generation(exam, ledger, &scratch, err)
                                               : exam_by_likelihood(exam, ledger, &scratch, err));
    arena_destroy(&scratch);
    return ok;
}
