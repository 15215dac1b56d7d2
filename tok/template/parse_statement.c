#include "tok/template/parser.h"

static Node *parse_statements(Parser *p);

static void expect_end_of_tag(Parser *p)
{
    parser_expect_kind(p, LEXEME_END_TAG, "'%}'");
}

/* From the end of an opening tag to just inside the tag that ends the body. */
static Node *parse_body(Parser *p)
{
    parser_take(p, ":");
    expect_end_of_tag(p);
    if (!parser_enter(p))
        return NULL;
    Node *body = parse_statements(p);
    render_leave(p->r);
    if (parser_peek(p, 0)->kind == LEXEME_BEGIN_TAG)
        parser_expect_kind(p, LEXEME_BEGIN_TAG, "");
    return body;
}

/* A name, or names in a tuple. */
static Node *parse_target(Parser *p)
{
    if (parser_take(p, "(") && parser_enter(p)) {
        Node *node = parse_tuple(p, parse_target);
        render_leave(p->r);
        parser_expect(p, ")");
        return node;
    }
    static const char *const constants[] = { "true", "True", "false", "False", "none", "None" };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (parser_at(p, constants[i]))
            parser_unexpected(p, "a variable");
    Node *node = parser_node(p, NODE_NAME);
    node->name = parser_expect_kind(p, LEXEME_NAME, "a variable");
    return node;
}

static Node *parse_set_target(Parser *p)
{
    Node *variable = parse_target(p);
    if (variable->kind != NODE_NAME || !parser_take(p, "."))
        return variable;
    Node *node = parser_node(p, NODE_ATTRIBUTE);
    node->subject = variable;
    node->name = parser_expect_kind(p, LEXEME_NAME, "an attribute's name");
    return node;
}

static Node *parse_if(Parser *p)
{
    bool was_in_condition = p->in_condition;
    p->in_condition = true;
    Node *node = parser_node(p, NODE_IF), **end = &node->items;
    do {
        Node *branch = parser_node(p, NODE_IF);
        branch->condition = parse_tuple(p, parse_or);
        branch->body = parse_body(p);
        end = parser_append(end, branch);
    } while (parser_take(p, "elif"));
    if (parser_take(p, "else")) {
        Node *branch = parser_node(p, NODE_IF);
        branch->body = parse_body(p);
        parser_append(end, branch);
    }
    parser_expect(p, "endif");
    p->in_condition = was_in_condition;
    return node;
}

static Node *parse_for(Parser *p)
{
    Node *node = parser_node(p, NODE_FOR);
    node->target = parse_tuple(p, parse_target);
    parser_expect(p, "in");
    node->subject = parse_tuple(p, parse_or);
    if (parser_take(p, "if"))
        node->condition = parse_expression(p);
    if (parser_take(p, "recursive"))
        render_fail(p->r, "recursive loops are unsupported");
    bool was_in_loop = p->in_loop;
    p->in_loop = true;
    node->body = parse_body(p);
    p->in_loop = was_in_loop;
    if (parser_take(p, "else"))
        node->otherwise = parse_body(p);
    parser_expect(p, "endfor");
    return node;
}

/* Any further filters, then the body and the closing word. */
static Node *parse_block(Parser *p, Node *node, const char *closer)
{
    while (parser_take(p, "|"))
        node->subject = parse_filter(p, node->subject);
    node->body = parse_body(p);
    parser_expect(p, closer);
    return node;
}

static Node *parse_set(Parser *p)
{
    Node *node = parser_node(p, NODE_SET);
    node->target = parse_tuple(p, parse_set_target);
    if (parser_take(p, "=")) {
        node->subject = parse_tuple(p, parse_expression);
        return node;
    }
    node->kind = NODE_BLOCK;
    return parse_block(p, node, "endset");
}

static Node *parse_filter_block(Parser *p)
{
    Node *node = parser_node(p, NODE_BLOCK);
    node->subject = parse_filter(p, NULL);
    return parse_block(p, node, "endfilter");
}

/* Transformers' mark for what the assistant wrote. It changes no text. */
static Node *parse_generation(Parser *p)
{
    return parse_block(p, parser_node(p, NODE_BLOCK), "endgeneration");
}

/* The opening parenthesis has been taken. */
static Node *parse_parameters(Parser *p)
{
    Node *first = NULL, **end = &first;
    while (!parser_take(p, ")") && p->r->status == CHAT_OK) {
        if (first)
            parser_expect(p, ",");
        Node *parameter = parser_node(p, NODE_NAME);
        parameter->name = parser_expect_kind(p, LEXEME_NAME, "a parameter's name");
        if (parser_take(p, "="))
            parameter->operand = parse_expression(p);
        end = parser_append(end, parameter);
    }
    return first;
}

static void parse_macro_body(Parser *p, Node *macro, const char *closer)
{
    Node *outer = p->macro;
    bool was_in_loop = p->in_loop;
    p->macro = macro;
    p->in_loop = false;
    macro->body = parse_body(p);
    p->macro = outer;
    p->in_loop = was_in_loop;
    parser_expect(p, closer);
}

static Node *parse_macro(Parser *p)
{
    Node *node = parser_node(p, NODE_MACRO);
    node->name = parser_expect_kind(p, LEXEME_NAME, "a macro's name");
    parser_expect(p, "(");
    node->items = parse_parameters(p);
    parse_macro_body(p, node, "endmacro");
    return node;
}

static Node *parse_call_block(Parser *p)
{
    Node *node = parser_node(p, NODE_CALL_BLOCK), *caller = parser_node(p, NODE_MACRO);
    caller->name = STR("caller");
    if (parser_take(p, "("))
        caller->items = parse_parameters(p);
    node->operand = caller;
    node->subject = parse_expression(p);
    if (node->subject->kind != NODE_CALL)
        render_fail(p->r, "'call' must be followed by a call");
    parse_macro_body(p, caller, "endcall");
    return node;
}

static Node *parse_tag(Parser *p)
{
    static const struct {
        const char *word;
        Node *(*parse)(Parser *p);
    } statements[] = {
        { "if", parse_if },
        { "for", parse_for },
        { "set", parse_set },
        { "filter", parse_filter_block },
        { "macro", parse_macro },
        { "call", parse_call_block },
        { "generation", parse_generation },
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        if (parser_take(p, statements[i].word))
            return statements[i].parse(p);
    Str word = parser_expect_kind(p, LEXEME_NAME, "a statement");
    bool is_break = str_equal_c(word, "break");
    if (!is_break && !str_equal_c(word, "continue"))
        render_fail(p->r, "the statement '%.*s' is unsupported", STR_ARG(word));
    if (!p->in_loop)
        render_fail(p->r, "'%.*s' is outside a loop", STR_ARG(word));
    return parser_node(p, is_break ? NODE_BREAK : NODE_CONTINUE);
}

static Node *parse_statement(Parser *p)
{
    LexemeKind kind = parser_peek(p, 0)->kind;
    Str text = parser_expect_kind(p, kind, "");
    if (kind == LEXEME_BEGIN_TAG) {
        Node *node = parse_tag(p);
        expect_end_of_tag(p);
        return node;
    }
    Node *node = parser_node(p, NODE_PRINT);
    if (kind == LEXEME_TEXT) {
        node->subject = parser_literal(p, text);
    } else {
        node->subject = parse_tuple(p, parse_expression);
        parser_expect_kind(p, LEXEME_END_PRINT, "'}}'");
    }
    return node;
}

static bool at_end_of_body(const Parser *p)
{
    if (parser_peek(p, 0)->kind != LEXEME_BEGIN_TAG)
        return parser_peek(p, 0)->kind == LEXEME_END;
    const Lexeme *word = parser_peek(p, 1);
    return lexeme_is(word, "else") || lexeme_is(word, "elif") ||
           (word->kind == LEXEME_NAME && str_starts_with(word->text, STR("end")));
}

static Node *parse_statements(Parser *p)
{
    Node *first = NULL, **end = &first;
    while (!at_end_of_body(p))
        end = parser_append(end, parse_statement(p));
    return first;
}

void parse_template(Render *r, Str source, Program *out)
{
    const Lexeme *lexemes = lex_template(r, source);
    uint8_t *all_own = render_alloc(r, source.len, 1);
    if (!lexemes || !all_own)
        return;
    memset(all_own, 1, source.len);
    Parser p = { .r = r, .next = lexemes, .all_own = all_own, .program = out };
    out->body = parse_statements(&p);
    if (parser_peek(&p, 0)->kind != LEXEME_END) {
        r->line = p.next->line;
        render_fail(r, "'%.*s' has no opening tag", STR_ARG(parser_peek(&p, 1)->text));
    }
}
