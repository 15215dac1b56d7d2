/* Reads a session file, which is untrusted: no file can make the kernels leave their bounds. But
 * only computing them again would show that its keys and values are the true ones. */
#ifndef INT_SESSION_LOAD_H
#define INT_SESSION_LOAD_H

#include "int/session/save.h"

#define SESSION_CHAT_MAX (64 * MIB)

typedef struct {
    SessionSize size; /* the tokens are those that the cache now has */
    size_t left_out;  /* tokens for which it had no room */
    bool has_chat;    /* whether or not it was read */
    Json messages;    /* null, or an array of objects with a role and a content, both strings */
} Session;

/* Whether the file begins as a session does, whatever follows. */
bool session_has_mark(const char *path);

/* The checks that need no model, so that a wrong file is refused before one is loaded. */
MUST_USE bool session_check_start(const char *path, Error *err);

/* Reads the file through. Refuses one that holds a conversation, or that the model would refuse for
 * its identity or a checksum: a save of prompts alone must not replace those. */
MUST_USE bool session_check_replaceable(const char *path, const ModelIdentity *ours, Error *err);

/* Adds the file's prompts to those that the service keeps. Jobs wait meanwhile. The messages live
 * in mem; if that is NULL they are passed over. On failure the pages before the fault stay, as
 * each has passed a checksum of its own. The model's identity must have its SHA-256. */
MUST_USE bool session_load(const char *path, const TextModel *model, Service *service, Arena *mem,
                           Session *out, Error *err);

/* Drops the kept prompts that no job is using, and returns their tokens. */
size_t session_forget(Service *service);

#endif
