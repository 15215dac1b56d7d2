#include "tok/template/parser.h"

/* Brackets and blocks inside one another. Each level takes a frame for every precedence. */
enum { PARSER_MAX_DEPTH = 100 };

const Lexeme *parser_peek(const Parser *p, size_t ahead)
{
    static const Lexeme end = { .kind = LEXEME_END };
    if (p->r->status != CHAT_OK)
        return &end;
    const Lexeme *lexeme = p->next;
    for (; ahead > 0 && lexeme->kind != LEXEME_END; ahead--)
        lexeme++;
    return lexeme;
}

bool lexeme_is(const Lexeme *lexeme, const char *spelling)
{
    return (lexeme->kind == LEXEME_NAME || lexeme->kind == LEXEME_SYMBOL) &&
           str_equal_c(lexeme->text, spelling);
}

bool parser_at(const Parser *p, const char *spelling)
{
    return lexeme_is(parser_peek(p, 0), spelling);
}

static Str advance(Parser *p)
{
    p->r->line = p->next->line;
    return p->next++->text;
}

bool parser_take(Parser *p, const char *spelling)
{
    if (!parser_at(p, spelling))
        return false;
    advance(p);
    return true;
}

static void refuse_next(Parser *p, const char *quote, const char *wanted)
{
    p->r->line = p->next->line;
    if (p->next->kind == LEXEME_END)
        render_fail(p->r, "expected %s%s%s, but the template ends", quote, wanted, quote);
    render_fail(p->r, "expected %s%s%s, but found '%.*s'", quote, wanted, quote,
                STR_ARG(p->next->text));
}

void parser_unexpected(Parser *p, const char *wanted)
{
    refuse_next(p, "", wanted);
}

void parser_expect(Parser *p, const char *spelling)
{
    if (!parser_take(p, spelling))
        refuse_next(p, "'", spelling);
}

Str parser_expect_kind(Parser *p, LexemeKind kind, const char *wanted)
{
    if (parser_peek(p, 0)->kind == kind)
        return advance(p);
    parser_unexpected(p, wanted);
    return STR("");
}

bool parser_enter(Parser *p)
{
    if (p->r->depth >= PARSER_MAX_DEPTH)
        return render_fail(p->r, "nested more than %d deep", PARSER_MAX_DEPTH);
    return render_enter(p->r);
}

Node *parser_node(Parser *p, NodeKind kind)
{
    Node *node = render_alloc(p->r, 1, sizeof *node);
    if (!node)
        node = &p->spare;
    *node = (Node){ .kind = kind, .line = p->r->line };
    return node;
}

Node *parser_literal(Parser *p, Str text)
{
    Node *node = parser_node(p, NODE_CONSTANT);
    node->constant = value_string((Text){ .str = text, .marks = p->all_own });
    return node;
}

Node **parser_append(Node **end, Node *node)
{
    *end = node;
    return &node->next;
}
