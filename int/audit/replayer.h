/* A model that is loaded to replay receipts, with the template and split rule that each names. */
#ifndef INT_AUDIT_REPLAYER_H
#define INT_AUDIT_REPLAYER_H

#include "int/audit/check.h"
#include "int/decode/runner.h"

typedef struct {
    TextModel model;
    Arena text_mem;
    Runner runner; /* started once the model has an identity */
} Replayer;

/* The file stays the caller's. The replayer must not move until it is closed. */
MUST_USE bool replayer_open(Replayer *replayer, Gguf *file, const InstanceOptions *options,
                            Error *err);
/* Harmless after a failure to open. */
void replayer_close(Replayer *replayer);

/* The receipt is replayable. Whether it names this file is for the caller to check. */
MUST_USE Verdict replayer_check(Replayer *replayer, const Receipt *receipt, Error *why);

#endif
