/* Runs a suite on a model under one trial after another, and compares each answer's receipt with
 * the reference's. */
#ifndef INT_AUDIT_MATRIX_H
#define INT_AUDIT_MATRIX_H

#include "int/audit/check.h"
#include "int/audit/suite.h"
#include "int/audit/trials.h"

typedef struct {
    const char *name;
    bool generated;
    const Suite *suite;
    Arena *mem;
    TextModel model;
    InstanceOptions options; /* the reference's */
    InstanceInfo planned;
    size_t request_count;
    Request requests[SUITE_MAX_REQUESTS];
    Json references[SUITE_MAX_REQUESTS]; /* receipts; null until the first trial has run */
} Subject;

/* The caller has set name, generated, suite, mem, model.file, the adapters in model.identity, and
 * the options' threads, kernels and memory. */
MUST_USE bool subject_prepare(Subject *subject, Error *err);

typedef struct {
    Verdict verdict; /* the worst */
    Error why;       /* of the first that was not the same */
    size_t answers, different;
    uint64_t signs; /* of the trial's kind */
} Outcome;

/* Adds to *outcome, which starts as zero. An encoder sits out the trials that need a sign. */
void subject_try(Subject *subject, const Trial *trial, Outcome *outcome);

/* Adds the reference's results: all that its receipts replay, but for which file the model is. */
MUST_USE bool subject_hash(const Subject *subject, Sha256 *fingerprint, Error *err);

#endif
