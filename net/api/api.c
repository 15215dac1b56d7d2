#include "net/api/api.h"

#include "rt/str.h"

enum { MAX_QUOTED_NAME = 80 };

static Str without_default_tag(Str name)
{
    Str tag = STR(":latest");
    if (name.len > tag.len && str_equal_nocase(str_skip(name, name.len - tag.len), tag))
        name.len -= tag.len;
    return name;
}

bool served_check_name(const Served *served, Str name, ApiError *error)
{
    Str bare = without_default_tag(name);
    if (!name.len || str_equal_nocase(bare, without_default_tag(served->name)) ||
        str_equal_nocase(bare, without_default_tag(served->other_name)))
        return true;
    name.len = MIN(name.len, MAX_QUOTED_NAME);
    return api_fail(error, HTTP_NOT_FOUND, "model", "model_not_found",
                    "there is no model '%.*s'; this server has '%.*s'", STR_ARG(name),
                    STR_ARG(served->name));
}

Usage reply_usage(const Reply *reply)
{
    Usage usage = { 0 };
    for (size_t i = 0; i < reply->choice_count; i++) {
        const Summary *summary = reply->choices[i].summary;
        if (!summary)
            continue;
        usage.completion += summary->completion_tokens;
        if (i % reply->options.n == 0) {
            usage.prompt += summary->prompt_tokens;
            usage.cached += summary->cached_tokens;
        }
    }
    return usage;
}
