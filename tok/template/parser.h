/* What the expression and statement parsers share. After a failure the input looks empty and nodes
 * are still returned, so that parsing unwinds without a check at every step. */
#ifndef TOK_TEMPLATE_PARSER_H
#define TOK_TEMPLATE_PARSER_H

#include "tok/template/lexer.h"
#include "tok/template/syntax.h"

typedef struct {
    Render *r;
    const Lexeme *next;
    const uint8_t *all_own; /* marks for any literal */
    Program *program;
    Node *macro; /* the innermost one being parsed */
    bool in_loop, in_condition;
    Node spare; /* handed out when memory is full */
} Parser;

const Lexeme *parser_peek(const Parser *p, size_t ahead);
/* Whether the lexeme is this name or symbol. */
bool lexeme_is(const Lexeme *lexeme, const char *spelling);
bool parser_at(const Parser *p, const char *spelling);
bool parser_take(Parser *p, const char *spelling);
void parser_expect(Parser *p, const char *spelling);
/* Takes a lexeme of this kind, described as `wanted` if another is found. */
Str parser_expect_kind(Parser *p, LexemeKind kind, const char *wanted);
void parser_unexpected(Parser *p, const char *wanted);
/* Brackets every recursion, with render_leave. */
MUST_USE bool parser_enter(Parser *p);

Node *parser_node(Parser *p, NodeKind kind);
Node *parser_literal(Parser *p, Str text);
/* Adds a node to a chain and returns the chain's new end. */
Node **parser_append(Node **end, Node *node);

Node *parse_expression(Parser *p);
/* An expression, or several between commas as a tuple. */
Node *parse_tuple(Parser *p, Node *(*parse_item)(Parser *p));
/* An expression that stops before an inline `if`. */
Node *parse_or(Parser *p);
/* The filter whose name comes next. */
Node *parse_filter(Parser *p, Node *subject);

#endif
