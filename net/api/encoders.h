/* The dialects that ask an encoder, and what they share. docs/embeddings.md has the rules. */
#ifndef NET_API_ENCODERS_H
#define NET_API_ENCODERS_H

#include "net/api/fields.h"
#include "net/api/put.h"

extern const Dialect openai_embeddings, llama_embeddings, ollama_embed, ollama_embeddings, rerank;

/* Under `key`: a text, ids, or an array of either. */
MUST_USE bool encoder_read_inputs(const Incoming *in, const char *key, EncoderRequest *out,
                                  ApiError *error);
/* `truncate`, and vLLM's `truncate_prompt_tokens`. */
MUST_USE bool encoder_read_truncation(const Incoming *in, EncoderRequest *out, ApiError *error);
/* Those, `dimensions`, and llama-server's `embd_normalize`. */
MUST_USE bool encoder_read_options(const Incoming *in, EncoderRequest *out, ApiError *error);
MUST_USE bool encoder_call(const Incoming *in, PromptKind kind, EncoderRequest asked, Call *out,
                           ApiError *error);

static inline const Encoded *reply_encoded(const Reply *reply)
{
    return job_encoded(reply->choices->job);
}

void write_f32(JsonWriter *w, uint32_t bits);
void write_vector(JsonWriter *w, const Encoded *encoded, size_t index);
/* Closes the results and, unless they are the whole reply, adds OpenAI's members and ours. */
void encoder_end_list(Reply *reply, bool bare);
/* Our additions: the fingerprint, the digest, any receipt, and how much was cut. */
void encoder_put_evidence(Reply *reply);

#endif
