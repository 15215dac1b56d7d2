/* The inside of a TokenIndex: a trie of the tokens' bytes, laid out in the order of a walk. */
#ifndef TOK_GRAMMAR_TRIE_H
#define TOK_GRAMMAR_TRIE_H

#include "tok/grammar/token_index.h"

typedef struct {
    uint32_t skip;  /* the next node that is not below this one */
    uint32_t first; /* in ids; the tokens that end here run up to the next node's first */
    uint32_t depth; /* bytes before this one */
    uint8_t byte;
} TrieNode;

typedef enum { TOKEN_NEVER, TOKEN_TEXT, TOKEN_ENDS } TokenUse;

struct TokenIndex {
    const Tokenizer *tok;
    size_t vocab, longest;
    uint8_t *uses; /* a TokenUse for each id */
    uint64_t *end_mask;
    uint32_t *ids;   /* of the text tokens, by their bytes */
    TrieNode *nodes; /* with one more after the last, for its `first` */
    uint32_t node_count;
};

static inline size_t mask_words(size_t vocab)
{
    return (vocab + 63) / 64;
}

#endif
