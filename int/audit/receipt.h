/* Writes the receipt of a job that has ended. docs/receipts.md has the format. */
#ifndef INT_AUDIT_RECEIPT_H
#define INT_AUDIT_RECEIPT_H

#include "int/decode/service.h"

enum { RECEIPT_VERSION = 1 };

/* How every receipt that the engine writes begins. */
#define RECEIPT_OPENING "{\"receipt\":"
/* For ReceiptLabel.max_bytes, to be shared by a request's choices. */
#define RECORD_MAX_BYTES (64 * MIB)

/* An entry's place in an audit log. */
typedef struct {
    uint64_t sequence; /* from 1 */
    uint8_t previous[SHA256_BYTES];
    bool opens_file;
} LogLink;

typedef struct {
    Arena mem; /* the caller destroys it, whatever the result */
    Str line;  /* with its line feed */
    uint8_t hash[SHA256_BYTES];
} WrittenReceipt;

/* The job had a Request.receipt. link may be NULL. It fails only for want of memory. Any thread may
 * call it, even while another polls the job, and after the service is gone. */
MUST_USE bool receipt_write(const Job *job, const LogLink *link, WrittenReceipt *out, Error *err);
/* For comparing. It fails if the weights could not be read, which says nothing of the answer. */
MUST_USE bool receipt_write_whole(const Job *job, WrittenReceipt *out, Error *err);

#endif
