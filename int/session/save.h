/* Writes a session file: whole, or not at all. The model's identity must have its SHA-256. */
#ifndef INT_SESSION_SAVE_H
#define INT_SESSION_SAVE_H

#include "int/decode/service.h"

typedef struct SessionDraft SessionDraft;

typedef struct {
    size_t tokens;  /* those that prompts share count once */
    uint64_t bytes; /* of the file */
} SessionSize;

/* Makes a private temporary file beside the path. */
MUST_USE bool session_draft_start(const char *path, const TextModel *model, SessionDraft **out,
                                  Error *err);

/* At most one of these two follows. Jobs wait meanwhile. A failure to write shows at the finish. */

/* Adds what the service has kept of these tokens: as much as helps a prompt that repeats them, or
 * that goes on from near their end. */
void session_draft_add_prompt(SessionDraft *draft, Service *service, Tokens tokens);
/* Adds at most so many of the service's kept prompts, the latest first. With give_way it stops as
 * soon as a job waits, and returns false. */
bool session_draft_add_latest(SessionDraft *draft, Service *service, size_t prompts, bool give_way);

/* Those that have been added. */
size_t session_draft_tokens(const SessionDraft *draft);

/* Puts the file in place of the earlier one. messages may be NULL. */
MUST_USE bool session_draft_finish(SessionDraft *draft, const Json *messages, SessionSize *size,
                                   Error *err);

/* Frees it, and removes its file unless that was finished. Accepts NULL. */
void session_draft_close(SessionDraft *draft);

/* Of a prompt with so many tokens, the ones that session_draft_add_prompt wants. */
size_t session_wanted_tokens(const TextModel *model, size_t count);

/* Finds out early whether the path can be written, and removes drafts that a kill left beside it.
 */
MUST_USE bool session_prepare_path(const char *path, Arena *scratch, Error *err);

#endif
