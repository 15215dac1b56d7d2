/* The audit log: receipts, one to a line, each with the hash of the one before. docs/audit-log.md
 * has the rules. One thread at a time may use it, and it lasts as long as the process. */
#ifndef INT_AUDIT_LOG_H
#define INT_AUDIT_LOG_H

#include "int/audit/receipt.h"
#include "rt/journal.h"

/* After the log's name, that of the file which remembers its head. */
#define LOG_HEAD_SUFFIX ".head"

typedef struct AuditLog AuditLog;

/* The last entry; all zero before the first. */
typedef struct {
    uint64_t sequence;
    uint8_t hash[SHA256_BYTES];
} LogHead;

/* Opens or creates it, finds its head, and reports a torn line on stderr. Refuses a file that is
 * not a log, or that another server has. */
MUST_USE bool audit_log_open(const char *path, Arena *mem, AuditLog **out, Error *err);
/* For the sandbox. */
const OsJournal *audit_log_journal(const AuditLog *log);
LogHead audit_log_head(const AuditLog *log);
/* A hash, perhaps after its entry's number and a space. */
MUST_USE bool log_head_parse(Str text, LogHead *out);
/* On stderr, which is often kept elsewhere than the log. */
void log_head_announce(LogHead head);

/* After a failure, call it again with the same job: the entry goes on where it broke off. */
MUST_USE bool audit_log_append(AuditLog *log, const Job *job, Error *err);
/* Waits until the entries are on the disk. */
MUST_USE bool audit_log_sync(AuditLog *log, Error *err);

/* ---- log_tail.c ---- */

typedef struct {
    LogHead head;        /* zero if the file has no entry */
    uint64_t torn_bytes; /* after that entry */
} LogTail;

MUST_USE bool log_read_tail(OsFile file, uint64_t size, LogTail *out, Error *err);

#endif
