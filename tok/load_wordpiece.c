/* What only a WordPiece vocabulary has. */
#include "rt/str.h"
#include "tok/load.h"

/* Older files name no ids, or only cls_token_id, and mean those of BERT's own vocabulary. */
static bool find_marker(Loader *loader, const char *key, const char *spelling, int32_t *id)
{
    Tokenizer *tok = loader->tok;
    int64_t named = *id;
    if (!gguf_get_int(loader->file, key, GGUF_OPTIONAL, 0, tok->count - 1, &named, loader->err))
        return false;
    for (int32_t other = 0; named == TOKEN_NONE && other < tok->count; other++)
        if (str_equal_c(tok->spellings[other], spelling))
            named = other;
    if (named == TOKEN_NONE)
        return fail(loader->err, "the WordPiece vocabulary has no %s, and no %s", spelling, key);
    *id = (int32_t)named;
    tok->tokens[named].kind = TOKEN_CONTROL;
    return true;
}

bool load_wordpiece_settings(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    tok->add_bos = tok->add_eos = tok->add_space_prefix = tok->lowercase = true;
    if (!gguf_get_bool(loader->file, TOKENIZER_KEY("normalizer.lowercase"), GGUF_OPTIONAL,
                       &tok->lowercase, loader->err))
        return false;
    tok->strip_accents = tok->lowercase;
    return gguf_get_bool(loader->file, TOKENIZER_KEY("normalizer.strip_accents"), GGUF_OPTIONAL,
                         &tok->strip_accents, loader->err) &&
           find_marker(loader, TOKENIZER_KEY("cls_token_id"), "[CLS]", &tok->bos) &&
           find_marker(loader, TOKENIZER_KEY("seperator_token_id"), "[SEP]", &tok->eos) &&
           find_marker(loader, TOKENIZER_KEY("unknown_token_id"), "[UNK]", &tok->unknown);
}
