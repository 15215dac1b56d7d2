/* What the reports of all evaluations share. A report is JSON, and its table is drawn from that. */
#ifndef INT_EVAL_REPORT_H
#define INT_EVAL_REPORT_H

#include "int/eval/ledger.h"

enum { REPORT_DECIMALS = 6 };

/* ---- JSON ---- */

/* Opens the report, with the setup and the digest. */
void report_begin(const Ledger *ledger, JsonWriter *w);
/* dividend / divisor, which is under 2^31; null if the divisor is 0. */
void put_ratio(JsonWriter *w, const char *key, uint64_t dividend, uint64_t divisor);
/* {"count", "n", "value", "low", "high"}: a share and its 95% interval. n is at least 1. */
void put_share(JsonWriter *w, const char *key, size_t count, size_t n);
/* output_tokens_per_task and token_cap, which is null for 0. */
void put_token_use(JsonWriter *w, uint64_t output_tokens, size_t tasks, size_t token_cap);

/* Of record_count, over the records. */
uint64_t records_sum(const Json *records, size_t count, const char *key);

/* ---- The table ---- */

typedef struct {
    char text[80];
} Cell;

/* A number times the factor, rounded; "-" if there is none. */
Cell cell_number(const Json *number, int64_t factor, unsigned decimals);
/* "52.3% (50.3 to 54.3), 1243 of 2376". */
Cell cell_share(const Json *share);

PRINTF_LIKE(3, 4) void table_line(Buffer *out, Str label, const char *format, ...);
/* The lines that every table ends with: the tokens, the model and its modes, and the digest. */
void table_footer(const Json *report, Buffer *out);

#endif
