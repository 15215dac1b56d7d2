/* From loosest to tightest: inline if, or, and, not, comparisons, + -, ~, * / // %, **, filters
 * and tests, signs, then attributes, subscripts and calls. */
#include "tok/template/builtins.h"
#include "tok/template/parser.h"

static Node *wrap(Parser *p, NodeKind kind, Node *subject)
{
    Node *node = parser_node(p, kind);
    node->subject = subject;
    return node;
}

static Node *constant(Parser *p, Value value)
{
    Node *node = parser_node(p, NODE_CONSTANT);
    node->constant = value;
    return node;
}

/* Whether a list between commas has another item. If not, takes the closer. */
static bool list_continues(Parser *p, bool is_first, const char *closer)
{
    if (!is_first && !parser_at(p, closer) && !parser_take(p, ","))
        parser_expect(p, closer);
    return !parser_take(p, closer) && p->r->status == CHAT_OK;
}

static Node *parse_collection(Parser *p, NodeKind kind, const char *closer)
{
    Node *node = parser_node(p, kind), **end = &node->items;
    while (list_continues(p, !node->items, closer)) {
        end = parser_append(end, parse_expression(p));
        if (kind == NODE_DICT) {
            parser_expect(p, ":");
            end = parser_append(end, parse_expression(p));
        }
    }
    return node;
}

static Node *parse_name(Parser *p)
{
    if (parser_take(p, "true") || parser_take(p, "True"))
        return constant(p, value_bool(true));
    if (parser_take(p, "false") || parser_take(p, "False"))
        return constant(p, value_bool(false));
    if (parser_take(p, "none") || parser_take(p, "None"))
        return constant(p, value_none());
    Str name = parser_expect_kind(p, LEXEME_NAME, "an expression");
    p->program->names_tools |= str_equal_c(name, "tools");
    if (p->macro) {
        p->macro->takes_varargs |= str_equal_c(name, "varargs");
        p->macro->takes_kwargs |= str_equal_c(name, "kwargs");
        p->macro->takes_caller |= str_equal_c(name, "caller");
    }
    Node *node = parser_node(p, NODE_NAME);
    node->name = name;
    return node;
}

static Node *parse_number(Parser *p)
{
    Value number = value_from_number(p->r, parser_expect_kind(p, LEXEME_NUMBER, "a number"));
    number.own = true;
    return constant(p, number);
}

/* Strings side by side are one. */
static Node *parse_strings(Parser *p)
{
    Text text = text_unmarked(parser_expect_kind(p, LEXEME_STRING, "a string"));
    while (parser_peek(p, 0)->kind == LEXEME_STRING)
        text = text_concat(p->r, text, text_unmarked(parser_expect_kind(p, LEXEME_STRING, "")));
    p->program->names_developer |= str_equal_c(text.str, "developer");
    p->program->names_tool |= str_equal_c(text.str, "tool");
    p->program->names_tool_response |= str_equal_c(text.str, "tool_response");
    return parser_literal(p, text.str);
}

static Node *parse_primary(Parser *p)
{
    LexemeKind kind = parser_peek(p, 0)->kind;
    if (kind == LEXEME_STRING)
        return parse_strings(p);
    if (kind == LEXEME_NUMBER)
        return parse_number(p);
    if (parser_take(p, "["))
        return parse_collection(p, NODE_LIST, "]");
    if (parser_take(p, "{"))
        return parse_collection(p, NODE_DICT, "}");
    if (!parser_take(p, "("))
        return parse_name(p);
    Node *node = parser_at(p, ")") ? parser_node(p, NODE_TUPLE) : parse_tuple(p, parse_expression);
    parser_expect(p, ")");
    return node;
}

/* The opening parenthesis has been taken. */
static Node *parse_arguments(Parser *p)
{
    Node *first = NULL, **end = &first;
    bool seen_named = false;
    while (list_continues(p, !first, ")")) {
        Str keyword = { 0 };
        if (parser_at(p, "*") || parser_at(p, "**"))
            render_fail(p->r, "unpacking arguments with * or ** is unsupported");
        if (lexeme_is(parser_peek(p, 1), "=")) {
            keyword = parser_expect_kind(p, LEXEME_NAME, "an argument's name");
            parser_expect(p, "=");
            seen_named = true;
        } else if (seen_named) {
            parser_unexpected(p, "a named argument after a named argument");
        }
        Node *argument = parse_expression(p);
        argument->keyword = keyword;
        end = parser_append(end, argument);
    }
    return first;
}

/* The opening parenthesis has been taken. */
static Node *parse_call(Parser *p, Node *callee)
{
    Node *node = wrap(p, NODE_CALL, callee);
    node->items = parse_arguments(p);
    return node;
}

static Node *parse_slice_part(Parser *p)
{
    return parser_at(p, ":") || parser_at(p, "]") ? constant(p, value_none()) : parse_expression(p);
}

static Node *parse_subscript(Parser *p, Node *subject)
{
    Node *node = wrap(p, NODE_ITEM, subject);
    node->operand = parser_at(p, ":") ? parse_slice_part(p) : parse_expression(p);
    if (parser_take(p, ":")) {
        node->kind = NODE_SLICE;
        Node **end = parser_append(&node->items, node->operand);
        end = parser_append(end, parse_slice_part(p));
        parser_append(end, parser_take(p, ":") ? parse_slice_part(p) : constant(p, value_none()));
    }
    parser_expect(p, "]");
    return node;
}

static Node *parse_postfix(Parser *p, Node *node)
{
    for (;;) {
        if (parser_take(p, "[")) {
            node = parse_subscript(p, node);
        } else if (parser_take(p, "(")) {
            node = parse_call(p, node);
        } else if (!parser_take(p, ".")) {
            return node;
        } else if (parser_peek(p, 0)->kind == LEXEME_NUMBER) {
            node = wrap(p, NODE_ITEM, node);
            node->operand = parse_number(p);
        } else {
            node = wrap(p, NODE_ATTRIBUTE, node);
            node->name = parser_expect_kind(p, LEXEME_NAME, "an attribute's name");
        }
    }
}

/* As in Jinja, an unknown name under an `if` is an error only when it is reached. */
static Node *parse_builtin_name(Parser *p, NodeKind kind, Node *subject)
{
    Node *node = wrap(p, kind, subject);
    bool is_test = kind == NODE_TEST;
    node->name = parser_expect_kind(p, LEXEME_NAME, is_test ? "a test's name" : "a filter's name");
    node->builtin = is_test ? builtin_find(builtin_tests, node->name) : builtin_filter(node->name);
    if (!node->builtin && !p->in_condition)
        render_fail(p->r, "the %s '%.*s' is unsupported", is_test ? "test" : "filter",
                    STR_ARG(node->name));
    return node;
}

Node *parse_filter(Parser *p, Node *subject)
{
    Node *node = parse_builtin_name(p, NODE_FILTER, subject);
    if (parser_take(p, "("))
        node->items = parse_arguments(p);
    return node;
}

static bool at_bare_test_argument(const Parser *p)
{
    LexemeKind kind = parser_peek(p, 0)->kind;
    if (kind == LEXEME_NAME)
        return !parser_at(p, "else") && !parser_at(p, "or") && !parser_at(p, "and");
    return kind == LEXEME_STRING || kind == LEXEME_NUMBER || parser_at(p, "[") || parser_at(p, "{");
}

static Node *parse_test(Parser *p, Node *subject)
{
    bool negated = parser_take(p, "not");
    Node *node = parse_builtin_name(p, NODE_TEST, subject);
    if (parser_take(p, "("))
        node->items = parse_arguments(p);
    else if (at_bare_test_argument(p))
        node->items = parse_postfix(p, parse_primary(p));
    return negated ? wrap(p, NODE_NOT, node) : node;
}

static Node *parse_signed(Parser *p)
{
    bool minus = parser_take(p, "-");
    if (!minus && !parser_take(p, "+"))
        return parse_postfix(p, parse_primary(p));
    Node *node = parser_node(p, NODE_SIGN);
    node->op = minus ? OP_SUBTRACT : OP_ADD;
    if (parser_enter(p)) {
        node->subject = parse_signed(p);
        render_leave(p->r);
    }
    return node;
}

static Node *parse_filtered(Parser *p)
{
    for (Node *node = parse_signed(p);;) {
        if (parser_take(p, "|"))
            node = parse_filter(p, node);
        else if (parser_take(p, "is"))
            node = parse_test(p, node);
        else if (parser_take(p, "("))
            node = parse_call(p, node);
        else
            return node;
    }
}

/* Takes an operator from first to last; OP_COUNT if none of them is next. */
static Operator take_operator(Parser *p, Operator first, Operator last)
{
    if (last == OP_NOT_IN && lexeme_is(parser_peek(p, 1), "in") && parser_take(p, "not")) {
        parser_expect(p, "in");
        return OP_NOT_IN;
    }
    for (Operator op = first; op <= last; op++)
        if (parser_take(p, operator_spellings[op]))
            return op;
    return OP_COUNT;
}

/* All of these group from the left, even ** in Jinja. */
static Node *parse_arithmetic(Parser *p, size_t level)
{
    static const Operator levels[][2] = { { OP_ADD, OP_SUBTRACT },
                                          { OP_CONCAT, OP_CONCAT },
                                          { OP_MULTIPLY, OP_MODULO },
                                          { OP_POWER, OP_POWER } };
    if (level == COUNT_OF(levels))
        return parse_filtered(p);
    Node *node = parse_arithmetic(p, level + 1);
    for (Operator op; (op = take_operator(p, levels[level][0], levels[level][1])) != OP_COUNT;) {
        node = wrap(p, NODE_BINARY, node);
        node->op = op;
        node->operand = parse_arithmetic(p, level + 1);
    }
    return node;
}

static Node *parse_comparison(Parser *p)
{
    Node *left = parse_arithmetic(p, 0), *links = NULL, **end = &links;
    for (Operator op; (op = take_operator(p, OP_EQUAL, OP_NOT_IN)) != OP_COUNT;) {
        Node *link = parser_node(p, NODE_BINARY);
        link->op = op;
        link->operand = parse_arithmetic(p, 0);
        end = parser_append(end, link);
    }
    if (!links)
        return left;
    Node *node = wrap(p, NODE_COMPARE, left);
    node->items = links;
    return node;
}

static Node *parse_not(Parser *p)
{
    size_t count = 0;
    while (parser_take(p, "not"))
        count++;
    Node *node = parse_comparison(p);
    for (; count > 0; count--)
        node = wrap(p, NODE_NOT, node);
    return node;
}

static Node *parse_logic(Parser *p, const char *word, NodeKind kind, Node *(*parse_side)(Parser *))
{
    Node *node = parse_side(p);
    while (parser_take(p, word)) {
        node = wrap(p, kind, node);
        node->operand = parse_side(p);
    }
    return node;
}

static Node *parse_and(Parser *p)
{
    return parse_logic(p, "and", NODE_AND, parse_not);
}

Node *parse_or(Parser *p)
{
    return parse_logic(p, "or", NODE_OR, parse_and);
}

Node *parse_expression(Parser *p)
{
    if (!parser_enter(p))
        return &p->spare;
    Node *node = parse_or(p);
    while (parser_take(p, "if")) {
        node = wrap(p, NODE_CHOICE, node);
        node->condition = parse_or(p);
        if (parser_take(p, "else"))
            node->otherwise = parse_expression(p);
    }
    render_leave(p->r);
    return node;
}

Node *parse_tuple(Parser *p, Node *(*parse_item)(Parser *p))
{
    Node *first = parse_item(p);
    if (!parser_at(p, ","))
        return first;
    Node *node = parser_node(p, NODE_TUPLE), **end = parser_append(&node->items, first);
    while (parser_take(p, ",")) {
        LexemeKind kind = parser_peek(p, 0)->kind;
        if (kind == LEXEME_END_PRINT || kind == LEXEME_END_TAG || parser_at(p, ")"))
            break;
        end = parser_append(end, parse_item(p));
    }
    return node;
}
