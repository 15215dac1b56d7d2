/* What the evaluations that generate share: greedy requests, and the record of a reply. */
#ifndef INT_EVAL_GREEDY_H
#define INT_EVAL_GREEDY_H

#include "int/decode/runner.h"
#include "rt/progress.h"

Request greedy_request(size_t token_cap);

/* Waits for the job, and shows its prompt's progress if the bar is enabled. *reply is its text
 * without reasoning, and lives in mem. */
MUST_USE bool greedy_finish(Runner *runner, Job *job, Progress bar, Arena *mem, Str *reply,
                            Summary *summary, Error *err);

void greedy_put_reply(JsonWriter *w, Str reply, const Summary *summary);

#endif
