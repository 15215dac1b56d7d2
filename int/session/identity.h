/* What decides the keys and values of given tokens: the arithmetic, the model's file, its adapters
 * and its modes. A template or a split rule only decides the tokens, and is no part of it. */
#ifndef INT_SESSION_IDENTITY_H
#define INT_SESSION_IDENTITY_H

#include "int/decode/text_model.h"
#include "int/session/records.h"

enum { SESSION_IDENTITY_MAX = 4096 };

/* As a JSON object, in storage. */
Str session_identity_text(const ModelIdentity *identity, uint8_t storage[SESSION_IDENTITY_MAX]);

/* Reads the file's first record, and refuses another version of the format or of the arithmetic.
 * Unless `ours` is NULL, it refuses any other difference too. */
MUST_USE bool session_identity_check(RecordReader *r, const ModelIdentity *ours, Arena *scratch,
                                     Error *err);

#endif
