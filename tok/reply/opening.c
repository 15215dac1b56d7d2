#include "tok/reply/opening.h"

#include "rt/str.h"
#include "tok/reply/call_format.h"
#include "tok/reply/harmony.h"

static Str skip_space(Str text)
{
    while (text.len && ascii_is_space(text.ptr[0]))
        text = str_skip(text, 1);
    return text;
}

Opening opening_of_prompt(ChatPrompt prompt, bool continues, bool channels, Str *said)
{
    /* The continued message is what follows the last byte of the template's own. */
    size_t start = prompt.text.len;
    while (continues && start && !prompt.from_template[start - 1])
        start--;
    Str lead = str_trim(str_slice(prompt.text, 0, start));
    *said = STR("");
    if (channels && str_ends_with(lead, STR(ANALYSIS MESSAGE_TAG)))
        return OPENING_MID_THOUGHT;
    if (channels && !str_ends_with(lead, STR(MESSAGE_TAG)))
        return OPENING_TURN;
    Str message = skip_space(str_skip(prompt.text, start));
    if (channels) {
        *said = message;
        return OPENING_MID_ANSWER;
    }
    bool has_thought = str_ends_with(lead, STR(THINK_CLOSE));
    if (str_take_prefix(&message, STR(THINK_OPEN)) || str_ends_with(lead, STR(THINK_OPEN))) {
        size_t end = str_find(message, STR(THINK_CLOSE));
        if (end == STR_NOT_FOUND)
            return skip_space(message).len ? OPENING_MID_THOUGHT : OPENING_THOUGHT;
        message = skip_space(str_skip(message, end + STR(THINK_CLOSE).len));
        has_thought = true;
    }
    if (message.len == 0)
        return has_thought ? OPENING_ANSWER : OPENING_TURN;
    *said = message;
    return OPENING_MID_ANSWER;
}
