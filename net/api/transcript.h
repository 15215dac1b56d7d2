/* Builds a chat's messages and tools in OpenAI's shape, which templates expect, for a dialect that
 * has another. Every text and tree is borrowed. Running out of memory is reported at the end. */
#ifndef NET_API_TRANSCRIPT_H
#define NET_API_TRANSCRIPT_H

#include "net/api/api.h"

typedef struct {
    Arena *mem;
    Json messages, tools;
    Buffer extended; /* the content that was last extended */
    bool overflow;
} Transcript;

Transcript transcript_start(Arena *mem);

void transcript_add(Transcript *transcript, Str role, Str content);
/* Sets a member of the last message: "content", "reasoning_content", "tool_call_id" or "name". */
void transcript_set(Transcript *transcript, const char *key, Str text);
/* Adds to the last message's content, after TEXT_GAP if it has some. */
void transcript_extend(Transcript *transcript, Str text);
/* NULL if there is none. It lasts until the next change. */
const Json *transcript_last(const Transcript *transcript);
/* Adds a call to the last message if that is the assistant's, or else to a new one. The arguments
 * are an object, or a string that holds one. An empty id is left out. */
void transcript_add_call(Transcript *transcript, Str id, Str name, Json arguments);
/* Makes one message of the leading system and developer messages, with the role of the first,
 * since many templates take only one. */
void transcript_merge_instructions(Transcript *transcript);

/* Offers a function. description and parameters are left out if they are absent or null, and
 * strict if it is false. */
void transcript_add_tool(Transcript *transcript, Str name, const Json *description,
                         const Json *parameters, bool strict);

/* Makes the request a chat, with these messages and tools. */
MUST_USE bool transcript_finish(const Transcript *transcript, Request *out, ApiError *error);

#endif
