/* Template source to lexemes, with trim_blocks, lstrip_blocks and the `-` and `+` signs applied. */
#ifndef TOK_TEMPLATE_LEXER_H
#define TOK_TEMPLATE_LEXER_H

#include "tok/template/render.h"

typedef enum {
    LEXEME_END,
    LEXEME_TEXT,
    LEXEME_BEGIN_PRINT, /* {{ */
    LEXEME_END_PRINT,
    LEXEME_BEGIN_TAG, /* {% */
    LEXEME_END_TAG,
    LEXEME_NAME,
    LEXEME_STRING, /* its text has the escapes decoded */
    LEXEME_NUMBER, /* its text is a JSON number */
    LEXEME_SYMBOL,
} LexemeKind;

typedef struct {
    LexemeKind kind;
    int line;
    Str text; /* never longer than the source */
} Lexeme;

/* Returns lexemes that end with LEXEME_END and do not point into source; NULL on failure.
 * Compiling reports errors and counts depth as rendering does, so it borrows a Render. */
const Lexeme *lex_template(Render *r, Str source);

/* Decodes Python's escapes in a string literal's body, which does not end in a lone backslash. */
Str lex_unescape(Render *r, Str body);

#endif
