/* The numbered sets of requests that `audit` runs. A released suite never changes. */
#ifndef INT_AUDIT_SUITE_H
#define INT_AUDIT_SUITE_H

#include "gguf/pooling.h"
#include "int/decode/request.h"
#include "int/model/modes.h"

enum { SUITE_MAX_REQUESTS = 8, LATEST_SUITE = 2 };

typedef struct {
    const char *name, *model;
    ModelModes modes;
} SuiteModes;

typedef struct {
    size_t context; /* or less, if the model has less */
    /* Each is a receipt's `replay.request` with only what is not a default. */
    const char *const *requests;
    size_t request_count;
    const char *const *generated_models;   /* ends with NULL */
    const char *fingerprint;               /* that those must give */
    const char *const *adapted_models;     /* run again with generated LoRA adapters; may be NULL */
    const char *const *generated_encoders; /* which come last; may be NULL */
    const SuiteModes *models_in_modes;     /* before the encoders; ends with zeros, or is NULL */
} Suite;

/* number is from 1 to LATEST_SUITE. */
const Suite *suite_numbered(size_t number);

/* For a model with no template, a chat is given as raw text. The request points into mem. */
MUST_USE bool suite_request(const Suite *suite, size_t index, bool has_template, Arena *mem,
                            Request *out, Error *err);

enum { SUITE_ENCODER_REQUESTS = 4 };

/* What every suite asks of an encoder instead. */
MUST_USE bool suite_encoder_request(Pooling pooling, size_t index, Arena *mem, Request *out,
                                    Error *err);

#endif
