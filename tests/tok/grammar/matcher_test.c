/* Masks, against a plain matcher that works on the grammar's tree and shares no code with them. */
#include "rt/utf8.h"
#include "tests/tok/grammar/following.h"

enum { RULES = 3, NODES_MAX = 256, TEXT_MAX = 24, FOREVER = 1000 };

typedef enum { TEXT, CLASS, SEQUENCE, EITHER, REPEAT, CALL } Kind;

typedef struct {
    Kind kind;
    const char *text;
    uint32_t low, high; /* of a class's characters, or of repeats */
    bool negated;
    int left, right; /* nodes; of a call, left is the rule */
} Node;

/* Bit n: a match can end after n bytes. RUNS_ON: one can take all the text, and need more. */
typedef uint64_t Ends;
#define RUNS_ON (UINT64_C(1) << 63)

static Node nodes[NODES_MAX];
static int node_count, rules[RULES];
static Str text;
static Ends known[NODES_MAX][64];
static uint32_t known_for[NODES_MAX][64], text_number;

/* ---- Random grammars ---- */

static int add(Node node)
{
    ASSERT(node_count < NODES_MAX);
    nodes[node_count] = node;
    return node_count++;
}

static int random_class(void)
{
    static const uint32_t codes[] = { 'a', 'b', 'c', 0xE9, 0x20AC, 0x1F600 };
    int64_t low = test_random_range(0, 5), high = test_random_range(low, 5);
    return add(
        (Node){ CLASS, .low = codes[low], .high = codes[high], .negated = test_random() % 5 == 0 });
}

/* Any rule may be called after a character and with a way round, so all match some text and none
 * is left-recursive. */
static int random_node(int rule, int depth)
{
    static const char *const texts[] = { "", "a", "a", "b", "ab", "é", "€b", "😀" };
    int64_t kind = test_random_range(0, depth ? 9 : 2);
    if (kind == 2 && rule + 1 < RULES)
        return add((Node){ CALL, .left = (int)test_random_range(rule + 1, RULES - 1) });
    if (kind < 3)
        return kind ? add((Node){ TEXT, .text = texts[test_random() % 8] }) : random_class();
    int left = random_node(rule, depth - 1);
    if (kind == 3) {
        int call = add((Node){ CALL, .left = (int)(test_random() % RULES) });
        int guarded = add((Node){ SEQUENCE, .left = random_class(), .right = call });
        return add((Node){ EITHER, .left = left, .right = guarded });
    }
    uint32_t low = (uint32_t)test_random_range(0, 2);
    uint32_t high = test_random() % 2 ? FOREVER : low + (uint32_t)test_random_range(0, 2);
    if (kind < 6)
        return add((Node){ REPEAT, .low = low, .high = high, .left = left });
    return add((Node){ kind == 6 ? EITHER : SEQUENCE, .left = left,
                       .right = random_node(rule, depth - 1) });
}

static void write_node(Buffer *out, int index)
{
    Node node = nodes[index];
    if (node.kind == TEXT) {
        buffer_printf(out, "\"%s\"", node.text);
    } else if (node.kind == CLASS) {
        buffer_printf(out, "[%s\\U%08X-\\U%08X]", node.negated ? "^" : "", node.low, node.high);
    } else if (node.kind == CALL) {
        buffer_printf(out, "r%d", node.left);
    } else if (node.kind == REPEAT) {
        write_node(out, node.left);
        buffer_printf(out, "{%u,", node.low);
        if (node.high != FOREVER)
            buffer_printf(out, "%u", node.high);
        buffer_append_c(out, "}");
    } else {
        buffer_append_c(out, "(");
        write_node(out, node.left);
        buffer_append_c(out, node.kind == EITHER ? " | " : " ");
        write_node(out, node.right);
        buffer_append_c(out, ")");
    }
}

static Str random_grammar(void)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&out, "root ::= r0");
    node_count = 0;
    for (int rule = 0; rule < RULES; rule++) {
        buffer_printf(&out, " r%d ::= ", rule);
        write_node(&out, rules[rule] = random_node(rule, 3));
    }
    return buffer_str(&out);
}

/* ---- The plain matcher ---- */

/* The lowest (step 1) or highest (step -1) character that starts with these bytes. */
static uint32_t completed(Str start, int step)
{
    uint8_t bytes[UTF8_MAX_BYTES];
    copy_bytes(bytes, start.ptr, start.len);
    for (size_t len = start.len + 1;; len++) {
        bytes[len - 1] = step > 0 ? 0x80 : 0xBF;
        Utf8Char c;
        while ((c = utf8_decode(str_make(bytes, len))).status == UTF8_INVALID)
            bytes[len - 1] = (uint8_t)(bytes[len - 1] + step);
        if (c.status == UTF8_OK)
            return c.code;
    }
}

static Ends ends_of_class(Node node, size_t at)
{
    Str rest = str_skip(text, at);
    if (rest.len == 0)
        return RUNS_ON;
    Utf8Char c = utf8_decode(rest);
    if (c.status == UTF8_INVALID)
        return 0;
    bool whole = c.status == UTF8_OK;
    uint32_t low = whole ? c.code : completed(rest, 1), high = whole ? c.code : completed(rest, -1);
    bool fits =
        node.negated ? low < node.low || high > node.high : low <= node.high && high >= node.low;
    return !fits ? 0 : whole ? UINT64_C(1) << (at + c.len) : RUNS_ON;
}

static Ends ends_of(int index, size_t at);

static Ends ends_after(Ends starts, int index)
{
    Ends ends = starts & RUNS_ON;
    for (starts &= ~RUNS_ON; starts; starts &= starts - 1)
        ends |= ends_of(index, (size_t)__builtin_ctzll(starts));
    return ends;
}

static Ends find_ends(Node node, size_t at)
{
    Str rest = str_skip(text, at), literal = str_from_c(node.text);
    if (node.kind == TEXT && str_starts_with(rest, literal))
        return UINT64_C(1) << (at + literal.len);
    if (node.kind == TEXT)
        return str_starts_with(literal, rest) ? RUNS_ON : 0;
    if (node.kind == CLASS || node.kind == CALL)
        return node.kind == CLASS ? ends_of_class(node, at) : ends_of(rules[node.left], at);
    if (node.kind == EITHER)
        return ends_of(node.left, at) | ends_of(node.right, at);
    if (node.kind == SEQUENCE)
        return ends_after(ends_of(node.left, at), node.right);
    Ends ends = UINT64_C(1) << at, before = 0;
    for (uint32_t count = 0; count < node.low; count++)
        ends = ends_after(ends, node.left);
    for (uint32_t count = node.low; count < node.high && ends != before; count++) {
        before = ends;
        ends |= ends_after(ends, node.left);
    }
    return ends;
}

static Ends ends_of(int index, size_t at)
{
    if (known_for[index][at] != text_number)
        known[index][at] = find_ends(nodes[index], at);
    known_for[index][at] = text_number;
    return known[index][at];
}

static bool plainly_allowed(Buffer *so_far, int32_t token)
{
    Str bytes = tokenizer_bytes(small_vocabulary()->tok, token);
    buffer_append(so_far, bytes);
    text = buffer_str(so_far);
    text_number++;
    so_far->len -= bytes.len;
    Ends ends = ends_of(rules[0], 0);
    if (token == END_TOKEN)
        return ends >> text.len & 1;
    return bytes.len && ends >> text.len;
}

/* Returns a token that is allowed, a long one if possible. */
static int32_t check_step(Matcher *matcher, Buffer *so_far, Str gbnf)
{
    const uint64_t *mask = matcher_mask(matcher, false);
    int32_t chosen = END_TOKEN;
    uint64_t weight = 0;
    for (int32_t id = 0; (size_t)id < small_vocabulary()->size; id++) {
        bool allowed = plainly_allowed(so_far, id);
        CHECK_MSG(mask_has(mask, (size_t)id) == allowed, "token %d after '%.*s' in %.*s", id,
                  STR_ARG(buffer_str(so_far)), STR_ARG(gbnf));
        uint64_t own = id > END_TOKEN || (id >= 'a' && id <= 'c') ? 50 : 1;
        if (allowed && id != END_TOKEN && test_random() % (weight += own) < own)
            chosen = id;
    }
    CHECK_EQ(matcher_may_continue(matcher), chosen != END_TOKEN);
    CHECK_EQ(matcher_may_end(matcher), plainly_allowed(so_far, END_TOKEN));
    int32_t other = (int32_t)(test_random() % small_vocabulary()->size);
    CHECK_EQ(matcher_allows(matcher, other), plainly_allowed(so_far, other));
    CHECK(matcher_allows(matcher, other) || !matcher_accept_token(matcher, other));
    return chosen;
}

TEST(grammar_masks_equal_a_plain_matchers)
{
    const Vocabulary *vocabulary = small_vocabulary();
    for (int round = 0; round < 300; round++) {
        Str gbnf = random_grammar();
        Arena mem;
        Error err;
        const Grammar *grammar;
        CHECK_OK(grammar_compile(gbnf, test_arena(), &grammar, &err), err);
        CHECK_OK(arena_create(&mem, matcher_size(grammar, vocabulary->index), &err), err);
        Matcher *matcher = matcher_create(grammar, vocabulary->index, &mem);
        uint8_t storage[2 * TEXT_MAX];
        Buffer so_far = buffer_fixed(storage, sizeof storage);
        for (int32_t token = 0; token != END_TOKEN && so_far.len < TEXT_MAX;) {
            token = check_step(matcher, &so_far, gbnf);
            CHECK(matcher_accept_token(matcher, token));
            buffer_append(&so_far, tokenizer_bytes(vocabulary->tok, token));
        }
        arena_destroy(&mem);
    }
}

/* State numbers are used again after a collection, so a mask that outlived one would show here. */
TEST(grammar_masks_stay_right_through_collections)
{
    const Grammar *grammar;
    Error err;
    Str gbnf = STR("root ::= (\"a\" \"b\" \"c\"){0,30000} | \"c\"");
    CHECK_OK(grammar_compile(gbnf, test_arena(), &grammar, &err), err);
    Matcher *matcher = matcher_create(grammar, small_vocabulary()->index, test_arena());
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < 30000; i++) {
            /* Asking only now and then keeps old masks among the recent ones. */
            const uint64_t *mask = i < 9 || i % 997 == 0 ? matcher_mask(matcher, false) : NULL;
            for (size_t id = 'a'; mask && id <= 'c'; id++)
                CHECK_EQ(mask_has(mask, id), id == 'a' + i % 3 || (i == 0 && id == 'c'));
            CHECK(matcher_accept_token(matcher, (int32_t)('a' + i % 3)));
        }
        matcher_restart(matcher);
    }
}
