/* Finds where two traces part. */
#ifndef INT_AUDIT_TRACE_DIFF_H
#define INT_AUDIT_TRACE_DIFF_H

#include "int/audit/check.h"

typedef struct {
    const char *name;
    Str text; /* untrusted */
} TraceText;

/* Appends its findings to the report. *why is set if either is not a whole trace. */
MUST_USE Verdict trace_diff(TraceText a, TraceText b, Buffer *report, Error *why);

#endif
