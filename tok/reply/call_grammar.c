#include "tok/reply/call_grammar.h"

#include "rt/format.h"
#include "rt/str.h"
#include "tok/grammar/schema.h"
#include "tok/reply/gbnf.h"
#include "tok/reply/harmony.h"
#include "tok/reply/splitter.h"
#include "tok/reply/tagged_grammar.h"

static bool write_arguments(Buffer *gbnf, const char *rule, const CallFormat *format,
                            const Tool *tool, uint64_t *work, Error *err)
{
    if (format->tagged)
        return tagged_grammar_write(gbnf, rule, format->tagged, tool, work, err);
    if (tool->strict && !tool->schema) {
        buffer_printf(gbnf, "%s ::= \"{\" gap \"}\"\n", rule);
        return true;
    }
    SchemaOptions options = { .lenient = !tool->strict, .object = true, .work = work };
    return schema_write_rules(gbnf, rule, tool->schema, options, err);
}

/* The rule `call-body`: any one tool's name and arguments. */
static void write_body(Buffer *gbnf, const CallRules *rules)
{
    buffer_append_c(gbnf, "call-middle ::=");
    gbnf_write_pattern(gbnf, rules->format->middle);
    buffer_append_c(gbnf, "\ncall-body ::=");
    for (size_t i = 0; i < rules->tools.count; i++) {
        buffer_append_c(gbnf, i ? " |" : "");
        gbnf_write_literal(gbnf, rules->tools.items[i].name);
        buffer_printf(gbnf, " call-middle call-%zu", i);
    }
    buffer_append_byte(gbnf, '\n');
}

static bool write_each_tool(Buffer *gbnf, const CallRules *rules, Error *err)
{
    if (rules->format->tagged && !tagged_grammar_write_shared(gbnf, rules->format->tagged, err))
        return false;
    uint64_t work = 0;
    for (size_t i = 0; i < rules->tools.count; i++) {
        const Tool *tool = &rules->tools.items[i];
        char rule[32];
        format_text(rule, sizeof rule, "call-%zu", i);
        if (!write_arguments(gbnf, rule, rules->format, tool, &work, err))
            return fail(err, "the parameters of tool '%.*s': %s", STR_ARG(tool->name), err->text);
    }
    return true;
}

/* The rule `call-run`: all that one trigger starts. */
static void write_run(Buffer *gbnf, const CallRules *rules)
{
    const CallFormat *format = rules->format;
    buffer_append_c(gbnf, "call-run ::= (");
    gbnf_write_literal(gbnf, str_from_c(format->trigger));
    if (format->other_trigger) {
        buffer_append_c(gbnf, " |");
        gbnf_write_literal(gbnf, str_from_c(format->other_trigger));
    }
    buffer_append_c(gbnf, format->bare ? " )?" : " )");
    gbnf_write_pattern(gbnf, format->head);
    buffer_append_c(gbnf, " call-body");
    if (format->next && !rules->single) {
        buffer_append_c(gbnf, " (");
        gbnf_write_pattern(gbnf, format->next);
        buffer_printf(gbnf, " call-body){0,%d}", CALLS_MAX - 1);
    }
    gbnf_write_pattern(gbnf, format->tail);
    buffer_append_byte(gbnf, '\n');
}

static void write_runs(Buffer *gbnf, const CallRules *rules)
{
    const CallFormat *format = rules->format;
    bool ends_turn = rules->single || format->bare;
    if (rules->with_text && !ends_turn)
        gbnf_write_text_without_either(gbnf, "call-after", format->trigger, format->other_trigger);
    else
        buffer_printf(gbnf, "call-after ::= %s\n", ends_turn ? "\"\\n\"?" : "gap");
    buffer_printf(gbnf, "calls ::= (call-run call-after){1,%d}\n",
                  ends_turn || format->next ? 1 : CALLS_MAX);
    write_run(gbnf, rules);
    write_body(gbnf, rules);
}

bool call_grammar_write(Buffer *gbnf, const CallRules *rules, Error *err)
{
    if (rules->channels)
        harmony_write_calls(gbnf, rules->tools, rules->reasons);
    else
        write_runs(gbnf, rules);
    return write_each_tool(gbnf, rules, err) &&
           (!gbnf->overflow ||
            fail(err, "the tools make a grammar of over %zu bytes", gbnf->limit));
}
