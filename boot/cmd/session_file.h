/* The file in which `run` keeps a chat, or only a prompt's keys and values, from one process to the
 * next. */
#ifndef BOOT_CMD_SESSION_FILE_H
#define BOOT_CMD_SESSION_FILE_H

#include "boot/cmd/command.h"
#include "int/session/load.h"

extern const Flag flag_session, flag_prompt_cache, flag_session_read_only, flag_prompt_cache_all;

#define SESSION_FLAGS                                                                              \
    &flag_session, &flag_prompt_cache, &flag_session_read_only, &flag_prompt_cache_all

typedef struct {
    const char *path; /* NULL if there is none */
    bool exists, saves, keeps_chat, keeps_answer;
    const TextModel *model;
    Service *service;
    SessionDraft *draft; /* of the turn in progress, or NULL */
    bool reported;
    bool failed; /* the latest save */
    Error failure;
} SessionFile;

/* Makes the checks that need no model. */
MUST_USE bool session_file_read_flags(const Args *args, bool is_chat, Arena *mem, SessionFile *out,
                                      Error *err);

/* Loads it, if it exists. *messages is set only if there is a conversation to continue. */
MUST_USE bool session_file_resume(SessionFile *file, const TextModel *model, Service *service,
                                  Arena *mem, Json *messages, Error *err);

/* A turn makes these two calls. The first takes a job that has only run the prompt, or some of it.
 * The second takes the turn's last job, or NULL to keep no tokens, and reports any failure. */
void session_file_take_prompt(SessionFile *file, const Job *job, const Summary *summary);
MUST_USE bool session_file_end_turn(SessionFile *file, const Job *job, const Json *messages,
                                    Error *err);
/* In place of the second call, if the turn has failed. */
void session_file_abandon(SessionFile *file);

/* Whether the latest save, if any, succeeded. */
MUST_USE bool session_file_check_saved(const SessionFile *file, Error *err);

#endif
