/* The members of an object or a set. A model that finds a member shut out by one that it wrote
 * earlier drops it without a sign, so they may come in as many orders as a small grammar allows. */
#include "tok/grammar/converter.h"

/* The rest of a listing when nothing is written, and when something is. Built from the back. */
typedef struct {
    Rule first, later;
} Rest;

static Rest with_member(Converter *c, Rule comma, Member member, Rest rest)
{
    Rule first = rule_printf(c, "%s %s | %s", member.rule, rest.later,
                             member.required ? NO_RULE : rest.first);
    return (Rest){ first, rule_printf(c, "%s %s %s | %s", comma, member.rule, rest.later,
                                      member.required ? NO_RULE : rest.later) };
}

/* It takes a rule for each subset of the members that are left. */
static Rest with_any_order(Converter *c, Rule comma, const Member *members, uint32_t count,
                           Rest rest)
{
    Rule later[1 << ANY_ORDER_MAX] = { rest.later };
    Buffer next = text_begin(c);
    for (uint32_t left = 1; left < 1U << count; left++) {
        next.len = 0;
        for (uint32_t i = 0; i < count; i++) {
            if (!(left >> i & 1))
                continue;
            text_or(&next);
            buffer_printf(&next, "%s %s", members[i].rule, later[left ^ 1U << i]);
        }
        later[left] =
            rule_printf(c, "%s (%.*s) | %s", comma, STR_ARG(buffer_str(&next)), rest.later);
    }
    converter_has_room(c, !next.overflow);
    return (Rest){ rule_printf(c, "%.*s | %s", STR_ARG(buffer_str(&next)), rest.first),
                   later[(1U << count) - 1] };
}

static Rest with_required_first(Converter *c, Rule comma, const Listing *listing, Rest rest)
{
    const Member *members = LIST_ITEMS(listing->members, Member);
    uint32_t count = LIST_COUNT(listing->members, Member), optional_count = 0;
    Member optional[ANY_ORDER_MAX];
    for (uint32_t i = 0; i < count; i++)
        if (!members[i].required && optional_count++ < ANY_ORDER_MAX)
            optional[optional_count - 1] = members[i];
    bool any_order = optional_count > 1 && optional_count <= listing->most_in_any_order;
    if (any_order)
        rest = with_any_order(c, comma, optional, optional_count, rest);
    for (uint32_t i = count; i-- > 0;)
        if (!members[i].required && !any_order)
            rest = with_member(c, comma, members[i], rest);
    for (uint32_t i = count; i-- > 0;)
        if (members[i].required)
            rest = with_member(c, comma, members[i], rest);
    return rest;
}

static Rest extras_and_close(Converter *c, Rule comma, const Listing *listing, char bracket)
{
    Rule close = rule_printf(c, "%s \"%c\"", rule_space(c), bracket);
    uint32_t most = listing->most_extras;
    if (!most)
        return (Rest){ NO_RULE, close };
    Rule next = rule_printf(c, "%s %s", comma, listing->extra);
    Rule first = rule_printf(c, "%s %s %s", listing->extra,
                             rule_repeat(c, next, 0, most - (most != REPEAT_FOREVER)), close);
    return (Rest){ first, rule_printf(c, "%s %s", rule_repeat(c, next, 0, most), close) };
}

Rule rule_for_listing(Converter *c, const Listing *listing, const char brackets[2])
{
    ASSERT(listing->most_in_any_order <= ANY_ORDER_MAX);
    const Member *members = LIST_ITEMS(listing->members, Member);
    uint32_t count = LIST_COUNT(listing->members, Member);
    bool may_be_empty = !listing->never_empty, required_are_first = true;
    for (uint32_t i = 0; i < count; i++) {
        may_be_empty &= !members[i].required;
        required_are_first &= i == 0 || members[i - 1].required || !members[i].required;
    }
    Rule space = rule_space(c);
    Rule comma = rule_printf(c, "\",\" %s", space);
    Rest end = extras_and_close(c, comma, listing, brackets[1]);
    Rule required_first = with_required_first(c, comma, listing, end).first;
    Rest as_listed = end;
    for (uint32_t i = count; i-- > 0 && !required_are_first;)
        as_listed = with_member(c, comma, members[i], as_listed);
    converter_has_room(c, !listing->members.overflow);
    return rule_printf(c, "\"%c\" %s (%s | %s | %s \"%c\")", brackets[0], space, required_first,
                       required_are_first ? NO_RULE : as_listed.first, may_be_empty ? "" : NO_RULE,
                       brackets[1]);
}
