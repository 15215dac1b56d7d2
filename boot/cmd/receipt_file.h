/* The file of `run --receipt`. It is replaced whole after each answer. */
#ifndef BOOT_CMD_RECEIPT_FILE_H
#define BOOT_CMD_RECEIPT_FILE_H

#include "int/audit/receipt.h"
#include "rt/platform.h"

typedef struct {
    const char *path;
    Arena *mem;
    /* As it was last written. Each receipt of a chat holds all of it so far, so together they grow
     * with the square of its length, and are not kept in memory. */
    OsFile earlier;
    uint64_t size;
} ReceiptFile;

/* Refuses a model and an audit log, which a slip of the hand should not destroy. */
MUST_USE bool output_check_replaceable(const char *path, Arena *mem, Error *err);

/* Only checks that it may and can be written. */
MUST_USE bool receipt_file_start(ReceiptFile *file, const char *path, Arena *mem, Error *err);
/* The job has given its last event. */
MUST_USE bool receipt_file_add(ReceiptFile *file, const Job *job, Error *err);

#endif
