/* Sums an exam's records up, beside what guessing would score. */
#include "int/eval/exam.h"
#include "int/eval/report.h"
#include "rt/json_put.h"
#include "rt/sort.h"
#include "rt/str.h"

/* An item, under the name that it is grouped by. */
typedef struct {
    Str name;
    bool correct;
} Mark;

static int compare_marks(const void *a, const void *b, void *context)
{
    (void)context;
    return str_compare(((const Mark *)a)->name, ((const Mark *)b)->name);
}

/* The length of the run of equal names at the front, and how many in it are correct. */
static size_t take_group(const Mark *marks, size_t count, size_t *correct)
{
    size_t length = 0;
    for (*correct = 0; length < count && str_equal(marks[length].name, marks->name); length++)
        *correct += marks[length].correct;
    return length;
}

/* The majority baseline always gives the commonest key. */
static void put_baseline(const Item *items, size_t count, Mark *marks, JsonWriter *w)
{
    static const char letters[MAX_CHOICES + 1] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const uint64_t one = UINT64_C(1) << 40;
    uint64_t chances = 0;
    for (size_t i = 0; i < count; i++) {
        const Item *item = &items[i];
        marks[i].name = item->choice_count ? str_make(letters + item->right, 1) : item->key;
        chances += item->choice_count ? one / item->choice_count : 0;
    }
    sort(marks, count, sizeof *marks, compare_marks, NULL);
    size_t most = 0;
    for (size_t at = 0, length, correct; at < count; at += length) {
        length = take_group(marks + at, count - at, &correct);
        most = MAX(most, length);
    }
    open_object(w, "baseline");
    put_ratio(w, "chance", chances, chances ? count * one : 0);
    put_ratio(w, "majority", most, count);
    json_end_object(w);
}

static void put_categories(const Item *items, const Ledger *ledger, Mark *marks, JsonWriter *w)
{
    size_t count = 0;
    for (size_t i = 0; i < ledger->count; i++)
        if (items[i].category.len)
            marks[count++] =
                (Mark){ items[i].category, record_count(&ledger->records[i], "correct") };
    sort(marks, count, sizeof *marks, compare_marks, NULL);
    open_array(w, "categories");
    for (size_t at = 0, length, correct; at < count; at += length) {
        length = take_group(marks + at, count - at, &correct);
        json_begin_object(w);
        put_str(w, "name", marks[at].name);
        put_share(w, "accuracy", correct, length);
        json_end_object(w);
    }
    json_end_array(w);
}

/* A puzzle is solved if all of its tests are. One that the run's end cuts through is left out. */
static void put_puzzles(const Exam *exam, const Ledger *ledger, JsonWriter *w)
{
    size_t puzzles = 0, solved = 0;
    bool all_right = true;
    for (size_t i = 0; i < ledger->count; i++) {
        const Item *item = &exam->items[i];
        all_right = (all_right || !item->followup) && record_count(&ledger->records[i], "correct");
        if (item->kind == ANSWER_GRID && (i + 1 == exam->count || !item[1].followup)) {
            puzzles++;
            solved += all_right;
        }
    }
    if (puzzles)
        put_share(w, "puzzles", solved, puzzles);
}

static size_t total_of(const Ledger *ledger, const char *key)
{
    return (size_t)records_sum(ledger->records, ledger->count, key);
}

bool exam_report(const Exam *exam, const Ledger *ledger, JsonWriter *w)
{
    static const char *const tallies[] = { "unanswered", "capped", "too_long" };
    size_t n = ledger->count;
    Mark *marks = ARENA_ARRAY(ledger->mem, Mark, n);
    if (!marks)
        return false;
    put_count(w, "n", n);
    put_count(w, "items_in_data", exam->count);
    put_share(w, "accuracy", total_of(ledger, "correct"), n);
    if (exam->method == METHOD_LIKELIHOOD)
        put_share(w, "accuracy_normalized", total_of(ledger, "correct_normalized"), n);
    put_puzzles(exam, ledger, w);
    put_baseline(exam->items, n, marks, w);
    if (exam->control) {
        put_share(w, "control", total_of(ledger, "control_correct"), n);
        put_count(w, "control_cut", total_of(ledger, "control_cut"));
    }
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        put_count(w, tallies[i], total_of(ledger, tallies[i]));
    put_token_use(w, total_of(ledger, "output_tokens"), n,
                  exam->method == METHOD_GENERATE ? exam->token_cap : 0);
    put_categories(exam->items, ledger, marks, w);
    return true;
}

/* ---- The table ---- */

typedef struct {
    const char *key, *label;
} Labelled;

void exam_write_table(const Json *report, Buffer *out)
{
    static const Labelled shares[] = { { "accuracy", "accuracy" },
                                       { "accuracy_normalized", "normalized by length" },
                                       { "puzzles", "whole puzzles" },
                                       { "control", "control" } };
    static const Labelled baselines[] = { { "chance", "chance" }, { "majority", "majority" } };
    static const Labelled tallies[] = { { "unanswered", "replies with no answer" },
                                        { "capped", "replies cut by the cap" },
                                        { "too_long", "too long, and so wrong" },
                                        { "control_cut", "cut for the control" } };
    const Json *settings = json_get(report, "settings"),
               *categories = json_get(report, "categories");
    table_line(out, STR("items"), "%zu of %zu; method %.*s, %zu shots",
               (size_t)record_count(report, "n"), (size_t)record_count(report, "items_in_data"),
               STR_ARG(json_text(json_get(settings, "method"))),
               (size_t)record_count(settings, "shots"));
    for (const Labelled *row = shares; row < shares + COUNT_OF(shares); row++)
        if (json_get(report, row->key))
            table_line(out, str_from_c(row->label), "%s",
                       cell_share(json_get(report, row->key)).text);
    for (const Labelled *row = baselines; row < baselines + COUNT_OF(baselines); row++) {
        const Json *value = json_get(json_get(report, "baseline"), row->key);
        if (json_present(value))
            table_line(out, str_from_c(row->label), "%s%%", cell_number(value, 100, 1).text);
    }
    for (const Labelled *row = tallies; row < tallies + COUNT_OF(tallies); row++)
        if (record_count(report, row->key))
            table_line(out, str_from_c(row->label), "%zu", (size_t)record_count(report, row->key));
    for (size_t i = 0; i < json_count(categories); i++) {
        const Json *category = json_at(categories, i);
        buffer_append_c(out, i ? "" : "\n");
        table_line(out, json_text(json_get(category, "name")), "%s",
                   cell_share(json_get(category, "accuracy")).text);
    }
    buffer_append_byte(out, '\n');
}
