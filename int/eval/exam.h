/* Puts items to a model, and records how it did on each. */
#ifndef INT_EVAL_EXAM_H
#define INT_EVAL_EXAM_H

#include "int/eval/control.h"
#include "int/eval/ledger.h"

typedef enum {
    METHOD_LIKELIHOOD, /* of each choice's text, after the question alone */
    METHOD_LETTER,     /* the likelihood of each choice's letter, after the list of choices */
    METHOD_GENERATE,
    METHOD_COUNT
} ExamMethod;

extern const char *const exam_method_words[METHOD_COUNT];

typedef struct {
    const TextModel *model;
    const Item *items, *examples;
    size_t count, example_count;
    ExamMethod method;
    bool allow_too_long; /* such an item counts as wrong, and does not fail the run */
    Control *control;    /* or NULL */
    /* For METHOD_GENERATE. */
    bool raw;
    size_t token_cap;
    Str system;                     /* empty for none */
    const Json *template_arguments; /* or NULL */
} Exam;

/* ---- exam.c ---- */

/* Opens the ledger and fills it, with the first ledger->total items. Every item is checked before
 * any is run. */
MUST_USE bool exam_run(const Exam *exam, Ledger *ledger, Error *err);

/* For the methods: true, with *too_long set, if an item of so many positions fits or is allowed
 * not to. */
MUST_USE bool exam_check_room(const Exam *exam, size_t positions, bool *too_long, Error *err);
/* Ends the record of the ledger's next item, with the control's pick. */
MUST_USE bool exam_end_record(const Exam *exam, Ledger *ledger, Error *err);

/* ---- exam_likelihood.c, exam_generate.c ----
 * Each checks the items, opens the ledger, and goes on from where that stands. */

MUST_USE bool exam_by_likelihood(const Exam *exam, Ledger *ledger, Arena *scratch, Error *err);
MUST_USE bool exam_by_generation(const Exam *exam, Ledger *ledger, Arena *scratch, Error *err);

/* ---- exam_wording.c ---- */

/* The worked examples and the item, as plain text that ends in "Answer:". */
void exam_write_text(const Exam *exam, const Item *item, Buffer *out);
/* What follows that text if the model picks this choice. */
void exam_write_choice(const Exam *exam, const Item *item, size_t choice, Buffer *out);
/* The same as a conversation. False if mem is full. */
MUST_USE bool exam_make_messages(const Exam *exam, const Item *item, Arena *mem, Json *out);

/* Adds a message to a conversation. The text is borrowed. False if mem is full. */
MUST_USE bool messages_add(Json *messages, const char *role, Str text, Arena *mem);

/* ---- exam_report.c ---- */

/* Writes the members of the report that follow the setup. False if the ledger's arena is full. */
MUST_USE bool exam_report(const Exam *exam, const Ledger *ledger, JsonWriter *w);
/* The lines for people, from that report. */
void exam_write_table(const Json *report, Buffer *out);

#endif
