#include "int/decode/reply_plan.h"

#include "int/decode/refuse.h"
#include "rt/str.h"
#include "tok/grammar/matcher.h"
#include "tok/grammar/schema.h"
#include "tok/reply/call_grammar.h"
#include "tok/reply/gbnf.h"
#include "tok/reply/harmony.h"

#define TOOLS_ARENA (TOOLS_MAX * (sizeof(Tool) + PARAMETERS_MAX * sizeof(Parameter) + KIB))

static bool must_call(const Request *request)
{
    return request->tool_choice == TOOLS_REQUIRED || request->tool_choice == TOOLS_NAMED;
}

static bool read_tools(ReplyPlan *plan, const Target *target, const Request *request,
                       Refusal *refusal)
{
    if (!chat_template_knows_tools(target->model->chat))
        return refuse(refusal, REFUSAL_INVALID, "tools",
                      "tools were given, but this model's chat template does not use them");
    const CallFormat *format = target->reply.calls;
    if (!format)
        return refuse(refusal, REFUSAL_INVALID, "tools",
                      "tools were given, but this model's chat template writes tool calls in a "
                      "format that is not supported");
    if (!reserve_or_refuse(&plan->mem, TOOLS_ARENA, refusal))
        return false;
    if (!tools_read(request->tools, format->tagged != NULL, &plan->mem, &plan->split.tools,
                    &refusal->error))
        return refuse_field(refusal, "tools");
    /* No grammar can tell a bare call from an answer in JSON, so then the tools stay unseen. */
    plan->shows_tools = request->tool_choice != TOOLS_NONE || !format->bare;
    plan->split.calls = request->tool_choice != TOOLS_NONE ? format : NULL;
    return true;
}

bool reply_plan_tools(ReplyPlan *plan, const Target *target, const Request *request,
                      Refusal *refusal)
{
    const Json *tools = request->kind == PROMPT_CHAT ? request->tools : NULL;
    if (!json_present(tools) || (json_is(tools, JSON_ARRAY) && !json_count(tools)))
        return !must_call(request) ||
               refuse(refusal, REFUSAL_INVALID, "tool_choice",
                      "tool_choice asks for a tool call, but no tools were given");
    if (!read_tools(plan, target, request, refusal))
        return false;
    if (request->tool_choice != TOOLS_NAMED)
        return true;
    const Tool *named = tools_find(plan->split.tools, request->tool_name);
    plan->split.tools = (Tools){ named, 1 };
    return named || refuse(refusal, REFUSAL_INVALID, "tool_choice",
                           "tool_choice names '%.*s', which is not among the tools",
                           STR_ARG(request->tool_name));
}

/* ---- Grammars ---- */

typedef struct {
    ReplyPlan *plan;
    const Target *target;
    const Request *request;
    Refusal *refusal;
    bool may_think; /* <think> may open a reply that `whole` holds */
    Buffer gbnf;
} Planner;

static const char *format_field(const Request *request)
{
    if (request->format_field)
        return request->format_field;
    return request->format == FORMAT_GRAMMAR ? "grammar" : "response_format";
}

static bool refuse_format(const Planner *p)
{
    const char *field = format_field(p->request);
    return refuse(p->refusal, REFUSAL_INVALID, field, "%s: %s", field, p->refusal->error.text);
}

static bool begin_grammar(Planner *p, Arena *mem)
{
    if (!reserve_or_refuse(mem, GRAMMAR_ARENA, p->refusal))
        return false;
    p->gbnf = buffer_make(mem, GRAMMAR_TEXT_MAX);
    gbnf_write_gap(&p->gbnf);
    return true;
}

static bool compile(Planner *p, const Grammar **out)
{
    Error *err = &p->refusal->error;
    if (p->gbnf.overflow)
        return fail(err, "the grammar has over %zu bytes", GRAMMAR_TEXT_MAX);
    return grammar_compile(buffer_str(&p->gbnf), p->gbnf.mem, out, err);
}

static bool refuse_tools(const Planner *p)
{
    /* One tool that can be called is enough for a match, so all of them are at fault. */
    if (str_equal_c(str_from_c(p->refusal->error.text), GRAMMAR_MATCHES_NOTHING))
        error_set(&p->refusal->error, "no arguments can match the parameters of tool '%.*s'",
                  STR_ARG(p->plan->split.tools.items[0].name));
    return refuse(p->refusal, REFUSAL_INVALID, "tools", "tools: %s", p->refusal->error.text);
}

static bool write_calls(Planner *p)
{
    const Request *request = p->request;
    CallRules rules = {
        .format = p->plan->split.calls,
        .tools = p->plan->split.tools,
        .single = request->single_tool_call || request->tool_choice == TOOLS_NAMED,
        .with_text = request->tool_choice == TOOLS_AUTO && request->format == FORMAT_TEXT,
        .channels = p->plan->split.channels,
        .reasons = p->may_think,
    };
    return call_grammar_write(&p->gbnf, &rules, &p->refusal->error) || refuse_tools(p);
}

/* The client's grammar is compiled alone first, so that an error has its own names and lines. */
static bool write_client_grammar(Planner *p)
{
    size_t mark = arena_mark(p->gbnf.mem);
    const Grammar *alone;
    if (!grammar_compile(p->request->grammar, p->gbnf.mem, &alone, &p->refusal->error))
        return false;
    arena_rewind(p->gbnf.mem, mark);
    buffer_append_c(&p->gbnf, "answer ::= client-root\n");
    gbnf_write_renamed(&p->gbnf, "client-", p->request->grammar);
    return true;
}

static bool write_answer(Planner *p)
{
    const Request *request = p->request;
    if (request->format == FORMAT_GRAMMAR)
        return write_client_grammar(p) || refuse_format(p);
    bool any_object = request->format == FORMAT_JSON;
    return schema_write_rules(&p->gbnf, "answer", any_object ? NULL : request->schema,
                              (SchemaOptions){ .object = any_object }, &p->refusal->error) ||
           refuse_format(p);
}

/* The rule `root`: reasoning if there can be any, and then `reply`. */
static void write_root(Planner *p, const char *reply)
{
    Buffer *gbnf = &p->gbnf;
    Opening opening = p->plan->split.opening;
    if (opening == OPENING_THOUGHT || opening == OPENING_MID_THOUGHT)
        buffer_append_c(gbnf, "root ::= thought reply\n");
    else if (opening == OPENING_TURN && p->may_think)
        buffer_append_c(gbnf, "root ::= (gap \"" THINK_OPEN "\" thought)? reply\n");
    else
        buffer_append_c(gbnf, "root ::= reply\n");
    buffer_printf(gbnf, "reply ::= %s\nthought ::= thought-text \"" THINK_CLOSE "\"", reply);
    if (p->plan->split.exact_answer)
        gbnf_write_literal(gbnf, STR(EXACT_GAP));
    else if (!must_call(p->request))
        buffer_append_c(gbnf, " gap");
    buffer_append_byte(gbnf, '\n');
    gbnf_write_text_without(gbnf, "thought-text", THINK_CLOSE);
}

/* For a format, a call that is demanded, or both. */
static bool plan_whole(Planner *p)
{
    ReplyPlan *plan = p->plan;
    bool answers = !must_call(p->request);
    bool calls = plan->split.calls && (!answers || plan->split.opening != OPENING_MID_ANSWER);
    if (!begin_grammar(p, &plan->whole_mem))
        return false;
    write_root(p, !answers ? "gap calls" : calls ? "answer | gap calls" : "answer");
    if ((p->request->format != FORMAT_TEXT && !write_answer(p)) || (calls && !write_calls(p)))
        return false;
    if (!answers)
        plan->said = STR("");
    return compile(p, &plan->whole) || (answers ? refuse_format(p) : refuse_tools(p));
}

/* For tools that the model can see but must not call. */
static bool plan_no_calls(Planner *p)
{
    if (!begin_grammar(p, &p->plan->whole_mem))
        return false;
    const CallFormat *format = p->target->reply.calls;
    gbnf_write_text_without_either(&p->gbnf, "root", format->trigger, format->other_trigger);
    p->plan->said = STR("");
    return compile(p, &p->plan->whole) || refuse_tools(p);
}

static bool plan_optional_calls(Planner *p)
{
    if (!begin_grammar(p, &p->plan->calls_mem) || !write_calls(p))
        return false;
    buffer_append_c(&p->gbnf, "root ::= calls\n");
    return compile(p, &p->plan->calls) || refuse_tools(p);
}

/* Among channels one grammar holds the whole reply, whatever is asked of it. */
static bool plan_channels(Planner *p)
{
    ReplyPlan *plan = p->plan;
    const Request *request = p->request;
    bool has_format = request->format != FORMAT_TEXT, at_turn = plan->split.opening == OPENING_TURN;
    if (!has_format && !plan->shows_tools && (p->may_think || !at_turn))
        return true;
    HarmonyTurn turn = { .opening = plan->split.opening,
                         .reasons = p->may_think,
                         .answers = !must_call(request),
                         .has_format = has_format,
                         .calls = plan->split.calls != NULL };
    if (!begin_grammar(p, &plan->whole_mem) || (has_format && !write_answer(p)) ||
        (turn.calls && !write_calls(p)))
        return false;
    harmony_write_root(&p->gbnf, &turn);
    if (!turn.answers || !has_format)
        plan->said = STR("");
    return compile(p, &plan->whole) || (turn.answers ? refuse_format(p) : refuse_tools(p));
}

static bool plan_closing(Planner *p)
{
    ReplyPlan *plan = p->plan;
    if (p->request->reasoning_budget == REASONING_UNLIMITED)
        return true;
    if (p->request->kind != PROMPT_CHAT)
        return refuse(p->refusal, REFUSAL_INVALID, NULL,
                      "a reasoning budget needs a chat: the reply to a raw prompt is not split");
    plan->reasoning_budget = (size_t)p->request->reasoning_budget;
    if (!begin_grammar(p, &plan->closing_mem))
        return false;
    buffer_printf(&p->gbnf, "root ::= \"%s\"\n", plan->split.channels ? END_TAG : THINK_CLOSE);
    ASSERT(compile(p, &plan->closing));
    return true;
}

static bool check_said(const Planner *p)
{
    const ReplyPlan *plan = p->plan;
    if (!plan->whole || plan->said.len == 0)
        return true;
    const TokenIndex *index = target_token_index(p->target);
    Arena mem;
    if (!reserve_or_refuse(&mem, matcher_size(plan->whole, index), p->refusal))
        return false;
    Matcher *matcher = matcher_create(plan->whole, index, &mem);
    bool fits = matcher && matcher_accept_bytes(matcher, plan->said);
    arena_destroy(&mem);
    return fits || refuse(p->refusal, REFUSAL_INVALID, "messages",
                          "the final assistant message is not the start of an answer that fits %s",
                          format_field(p->request));
}

static void plan_split(Planner *p, ChatPrompt prompt)
{
    const Request *request = p->request;
    SplitRules *split = &p->plan->split;
    split->channels = request->kind == PROMPT_CHAT && p->target->reply.channels;
    split->opening =
        request->kind == PROMPT_CHAT
            ? opening_of_prompt(prompt, request_continues(request), split->channels, &p->plan->said)
            : OPENING_MID_ANSWER;
    const Json *enabled = json_get(request->template_arguments, "enable_thinking");
    p->may_think = split->opening == OPENING_TURN && p->target->reply.thinks &&
                   !(json_is(enabled, JSON_BOOL) && !enabled->boolean);
    bool has_format = request->format != FORMAT_TEXT && !must_call(request);
    split->inline_reasoning = request->inline_reasoning;
    split->exact_answer = has_format && request->format == FORMAT_GRAMMAR;
    split->calls_only_first = has_format;
    if (split->channels)
        return;
    /* Free text that opens with <think> is reasoning whatever the template expects. In an answer
     * of a given format, it belongs to the answer. */
    if (split->opening == OPENING_TURN || split->opening == OPENING_ANSWER)
        split->opening = p->may_think || !has_format ? OPENING_TURN : OPENING_ANSWER;
    if (split->opening == OPENING_MID_ANSWER && must_call(request))
        split->opening = OPENING_ANSWER; /* where a bare call can come */
}

bool reply_plan_grammars(ReplyPlan *plan, const Target *target, const Request *request,
                         ChatPrompt prompt, Refusal *refusal)
{
    Planner p = { .plan = plan, .target = target, .request = request, .refusal = refusal };
    plan_split(&p, prompt);
    if (!plan_closing(&p))
        return false;
    if (plan->split.channels)
        return plan_channels(&p) && check_said(&p);
    if (plan->split.calls && request->tool_choice == TOOLS_AUTO && !plan_optional_calls(&p))
        return false;
    if (request->format != FORMAT_TEXT || must_call(request))
        return plan_whole(&p) && check_said(&p);
    return !plan->shows_tools || request->tool_choice != TOOLS_NONE || plan_no_calls(&p);
}

void reply_plan_destroy(ReplyPlan *plan)
{
    arena_destroy(&plan->mem);
    arena_destroy(&plan->whole_mem);
    arena_destroy(&plan->calls_mem);
    arena_destroy(&plan->closing_mem);
}
