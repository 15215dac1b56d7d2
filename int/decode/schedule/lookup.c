#include "int/decode/schedule/lookup.h"

enum {
    LONGEST_MATCH = 32,
    LONG_COPY = 8,
    /* Every step searches, so without a bound an endless chat would take the square of its length.
     */
    SEARCH_REACH = 1 << 17,
    /* An edit replaces a few tokens, and then the copy goes on. */
    RESUME_REACH = 8,
    RESUME_BONUS = 6,
};

static const struct {
    uint8_t least_strength, prior_percent;
} grades[LOOKUP_GRADES] = { { 1, 12 }, { 2, 25 },  { 3, 35 },  { 4, 45 }, { 6, 58 },
                            { 8, 70 }, { 12, 80 }, { 18, 88 }, { 28, 94 } };

static size_t grade_of(size_t strength)
{
    size_t grade = LOOKUP_GRADES - 1;
    while (strength < grades[grade].least_strength)
        grade--;
    return grade;
}

void lookup_search(Lookup *lookup, const int32_t *tokens, size_t length)
{
    lookup->source = lookup->strength = 0;
    size_t floor = length - MIN(length, (size_t)SEARCH_REACH);
    for (size_t source = length - 1; lookup->strength < LONGEST_MATCH; source--) {
        while (source > floor && tokens[source - 1] != tokens[length - 1])
            source--;
        if (source == floor)
            break;
        size_t matched = 0, most = MIN(source, (size_t)LONGEST_MATCH);
        while (matched < most && tokens[source - 1 - matched] == tokens[length - 1 - matched])
            matched++;
        bool resumes = matched && lookup->broke_at && source > lookup->broke_at &&
                       source - matched <= lookup->broke_at + RESUME_REACH &&
                       source - matched >= lookup->broke_at;
        size_t strength = matched + (resumes ? RESUME_BONUS : 0);
        if (strength > lookup->strength) {
            lookup->source = source;
            lookup->strength = strength;
        }
    }
}

uint32_t lookup_chance(const Lookup *lookup, size_t index)
{
    if (!lookup->source)
        return 0;
    size_t grade = grade_of(lookup->strength + index);
    return odds_chance(lookup->odds[grade], grades[grade].prior_percent);
}

void lookup_learn(Lookup *lookup, const int32_t *tokens, size_t searched, size_t length)
{
    for (size_t i = 0; lookup->source && searched + i < length; i++) {
        bool hit = tokens[lookup->source + i] == tokens[searched + i];
        odds_record(&lookup->odds[grade_of(lookup->strength + i)], hit);
        if (hit)
            continue;
        if (lookup->strength + i >= LONG_COPY)
            lookup->broke_at = lookup->source + i;
        break;
    }
    lookup->source = 0;
}
