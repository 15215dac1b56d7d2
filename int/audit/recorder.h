/* A thread that makes the receipts of ended jobs and appends them to the audit log, so that neither
 * the model nor the event loop waits for a disk. It lasts as long as the process. Any thread may
 * make any call. */
#ifndef INT_AUDIT_RECORDER_H
#define INT_AUDIT_RECORDER_H

#include "int/audit/log.h"

/* log may be NULL. `wake` is as in ServiceOptions, and is given no context. */
MUST_USE bool recorder_start(AuditLog *log, void (*wake)(void *context), Arena *mem, Recorder **out,
                             Error *err);

bool recorder_has_log(const Recorder *recorder);
/* Fails while the log cannot be written. */
MUST_USE bool recorder_check(Recorder *recorder, Error *err);

/* Before the jobs are queued. Unless it fails, each must be given to recorder_take once it has
 * ended, and its last event waits for its receipt. */
MUST_USE bool recorder_expect(Recorder *recorder, Job **jobs, size_t count, Error *err);
void recorder_take(Recorder *recorder, Job *job);

typedef struct {
    size_t outstanding; /* jobs that were expected, and are not yet recorded */
    bool failing;
    LogHead head;
} RecorderState;

/* First waits, for timeout_ns at most, until nothing is outstanding. */
RecorderState recorder_state(Recorder *recorder, uint64_t timeout_ns);

#endif
