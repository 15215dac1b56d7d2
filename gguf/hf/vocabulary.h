/* A tokenizer's files, gathered into the form that GGUF stores. All input is untrusted. */
#ifndef GGUF_HF_VOCABULARY_H
#define GGUF_HF_VOCABULARY_H

#include "gguf/hf/folder.h"
#include "gguf/writer.h"

/* SentencePiece's numbers, which GGUF adopted. */
typedef enum {
    PIECE_UNSET,
    PIECE_NORMAL,
    PIECE_UNKNOWN,
    PIECE_CONTROL,
    PIECE_USER_DEFINED,
    PIECE_UNUSED,
    PIECE_BYTE,
} PieceType;

typedef struct {
    Arena *mem;
    size_t size; /* the model's, which may exceed the tokenizer's */
    Str *texts;
    int32_t *types; /* PieceType */
    uint32_t *scores_f32;

    bool is_sentencepiece;
    bool space_prefix; /* SentencePiece only */
    const char *split_rule;
    Str *merges;
    size_t merge_count;
    bool composes_nfc;
    bool is_wordpiece, lowercase, strip_accents;
    bool is_gemma, is_phi3; /* whose added tokens have habits of their own */
} Vocabulary;

MUST_USE bool vocabulary_create(size_t size, Arena *mem, Vocabulary *out, Error *err);
/* Fails if the id is outside the model's vocabulary. */
MUST_USE bool vocabulary_set(Vocabulary *vocabulary, int64_t id, Str text, PieceType type,
                             Error *err);

/* Each fills a fresh vocabulary, without the added tokens, or refuses rules that GGUF lacks. */
MUST_USE bool vocabulary_read_bpe(const Json *tokenizer, Vocabulary *vocabulary, Error *err);
MUST_USE bool vocabulary_read_sentencepiece(Str model, Vocabulary *vocabulary, Error *err);

MUST_USE bool vocabulary_read_wordpiece(const Json *tokenizer, Vocabulary *vocabulary, Error *err);

bool vocabulary_is_wordpiece(const Json *tokenizer);
void vocabulary_put_wordpiece(GgufWriter *writer, const Vocabulary *vocabulary);

/* The folder's JSON files; all but the first may be NULL. */
typedef struct {
    const Json *config, *generation_config, *tokenizer, *tokenizer_config, *special_tokens_map,
        *added_tokens;
} TokenizerFiles;

/* Applies tokenizer_config.json to what vocabulary_read_wordpiece has read. */
MUST_USE bool vocabulary_configure_wordpiece(const TokenizerFiles *files, Vocabulary *vocabulary,
                                             Error *err);

/* Applies the added tokens, pads the unset ids, and checks that no text has two ids. */
MUST_USE bool vocabulary_complete(const TokenizerFiles *files, Vocabulary *vocabulary, Error *err);

/* Puts the ids of BOS, EOS and the like, and whether they are added to a prompt.
 * A token named for such a role becomes a control token. */
MUST_USE bool vocabulary_put_special(GgufWriter *writer, const TokenizerFiles *files,
                                     Vocabulary *vocabulary, Error *err);

/* All of the above for a folder: puts every tokenizer.ggml key, then the chat templates. */
MUST_USE bool hf_put_tokenizer(GgufWriter *writer, const Folder *folder, const Json *config,
                               size_t size, bool lowers_case, Error *err);
MUST_USE bool hf_put_chat_templates(GgufWriter *writer, const Folder *folder,
                                    const Json *tokenizer_config, Error *err);

#endif
