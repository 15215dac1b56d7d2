/* Turns one JSON object, in any of the published shapes, into items. */
#include "int/eval/items.h"
#include "rt/str.h"

enum { GPQA_CHOICES = 4, MAX_COLOUR = 9 };

static bool add_item(ItemList *list, const Item *item, Error *err)
{
    if (list->count == MAX_ITEMS)
        return fail(err, "there are more than %d items", MAX_ITEMS);
    if (list->count == list->room) {
        size_t room = MAX(2 * list->room, (size_t)16);
        Item *items = arena_grow(list->mem, list->items, list->room, room, sizeof *items);
        if (!items)
            return fail(err, "no room for %zu items", room);
        list->items = items;
        list->room = room;
    }
    list->items[list->count++] = *item;
    return true;
}

static const Json *either(const Json *object, const char *key, const char *other_key)
{
    const Json *value = json_get(object, key);
    return json_present(value) ? value : json_get(object, other_key);
}

static bool read_text(const Json *value, const char *name, Str *out, Error *err)
{
    if (!json_is(value, JSON_STRING) && !json_is(value, JSON_NUMBER))
        return fail(err, "%s must be a string, not %s", name, json_type_name(value));
    *out = json_text(value);
    return str_trim(*out).len || fail(err, "%s is empty", name);
}

/* ---- Multiple choice ---- */

/* GPQA lists the right answer first. Its question's hash shuffles them, alike on every machine. */
static bool read_gpqa(const Json *object, Str *choices, Item *item, Error *err)
{
    static const char *const names[GPQA_CHOICES] = { "Correct Answer", "Incorrect Answer 1",
                                                     "Incorrect Answer 2", "Incorrect Answer 3" };
    uint8_t hash[SHA256_BYTES];
    item->question = str_trim(item->question);
    sha256(item->question.ptr, item->question.len, hash);
    item->choice_count = GPQA_CHOICES;
    item->right = hash[0] % GPQA_CHOICES;
    for (size_t i = 0; i < GPQA_CHOICES; i++) {
        Str *choice = &choices[(item->right + i) % GPQA_CHOICES];
        if (!read_text(json_get(object, names[i]), names[i], choice, err))
            return false;
        *choice = str_trim(*choice);
    }
    return true;
}

/* ARC has {"text": [], "label": []}, or in its first release [{"text", "label"}]. */
static const Json *choice_part(const Json *choices, size_t index, const char *part)
{
    return json_is(choices, JSON_OBJECT) ? json_at(json_get(choices, part), index)
                                         : json_get(json_at(choices, index), part);
}

static bool read_right(const Json *answer, const Json *choices, Item *item, Error *err)
{
    uint64_t index = UINT64_MAX;
    Str text = json_text(answer);
    if (json_is(answer, JSON_STRING) && choice_part(choices, 0, "label")) {
        for (size_t i = item->choice_count; i-- > 0;)
            if (str_equal(json_text(choice_part(choices, i, "label")), text))
                index = i;
    } else if (json_is(answer, JSON_STRING)) {
        if (text.len == 1 && text.ptr[0] >= 'A')
            index = text.ptr[0] - 'A';
    } else if (!json_to_u64(answer, &index) && !text.len) {
        return fail(err, "answer must be a choice's index or letter, not %s",
                    json_type_name(answer));
    }
    item->right = (size_t)index;
    return index < item->choice_count || fail(err,
                                              "answer %.*s is none of the %zu choices: give a "
                                              "letter, or an index from 0 without quotes",
                                              STR_ARG(text), item->choice_count);
}

static bool read_choices(const Json *object, const Json *listed, Arena *mem, Item *item, Error *err)
{
    const Json *texts = json_is(listed, JSON_OBJECT) ? json_get(listed, "text") : listed;
    bool is_gpqa = !listed && json_get(object, "Correct Answer");
    if (!is_gpqa && !json_is(texts, JSON_ARRAY))
        return fail(err, "choices must be an array, not %s%s", json_type_name(texts),
                    listed ? "" : "; for questions without them, use 'engine eval answers'");
    item->choice_count = is_gpqa ? GPQA_CHOICES : json_count(texts);
    if (item->choice_count < 2 || item->choice_count > MAX_CHOICES)
        return fail(err, "there must be 2 to %d choices, not %zu", MAX_CHOICES, item->choice_count);
    Str *choices = ARENA_ARRAY(mem, Str, item->choice_count);
    if (!choices)
        return fail(err, "no room for the choices");
    item->choices = choices;
    if (is_gpqa)
        return read_gpqa(object, choices, item, err);
    for (size_t i = 0; i < item->choice_count; i++) {
        const Json *labelled = choice_part(listed, i, "text");
        if (!read_text(labelled ? labelled : json_at(texts, i), "a choice", &choices[i], err))
            return false;
    }
    return read_right(either(object, "answer", "answerKey"), listed, item, err);
}

/* ---- Free answers ---- */

static bool set_key(Item *item, Arena *mem, Error *err)
{
    Buffer key = buffer_make(mem, SIZE_MAX);
    grading_canonical(item->kind, item->solution, &key);
    item->key = buffer_str(&key);
    return key.overflow ? fail(err, "no room for the answer")
                        : key.len || fail(err, "answer holds nothing to match");
}

static bool read_answer(const Json *answer, Arena *mem, Item *item, Error *err)
{
    if (!read_text(answer, "answer", &item->solution, err))
        return false;
    item->kind = grading_kind_of(item->solution);
    return set_key(item, mem, err);
}

/* ---- ARC-AGI ---- */

static bool write_grid(const Json *pair, const char *name, Buffer *out, Error *err)
{
    const Json *grid = json_get(pair, name);
    size_t width = json_count(json_at(grid, 0));
    if (!width)
        return fail(err, "an %s must be an array of rows of digits", name);
    for (size_t y = 0; y < json_count(grid); y++) {
        const Json *row = json_at(grid, y);
        if (json_count(row) != width)
            return fail(err, "the rows of an %s differ in length", name);
        buffer_append_c(out, y ? "\n" : "");
        for (size_t x = 0; x < width; x++) {
            uint64_t colour;
            if (!json_to_u64(json_at(row, x), &colour) || colour > MAX_COLOUR)
                return fail(err, "the cells of an %s must be 0 to %d", name, MAX_COLOUR);
            buffer_append_byte(out, (uint8_t)('0' + colour));
        }
    }
    return true;
}

static bool write_puzzle(const Json *train, const Json *test, Buffer *out, Error *err)
{
    buffer_append_c(out,
                    "Find the rule that turns each input grid into its output grid. Each digit "
                    "is one cell.\n");
    for (size_t i = 0; i <= json_count(train); i++) {
        const Json *example = json_at(train, i);
        buffer_append_c(out, example ? "\nInput:\n" : "\nTest input:\n");
        if (!write_grid(example ? example : test, "input", out, err))
            return false;
        buffer_append_c(out, example ? "\nOutput:\n" : "");
        if (example && !write_grid(example, "output", out, err))
            return false;
        buffer_append_byte(out, '\n');
    }
    buffer_append_c(out, "\nWhat is the output grid for the test input?");
    return true;
}

static bool add_puzzle(ItemList *list, const Json *object, Item item, Error *err)
{
    const Json *train = json_get(object, "train"), *tests = json_get(object, "test");
    if (list->with_choices)
        return fail(err, "a puzzle has no choices; use 'engine eval answers'");
    if (!json_at(train, 0) || !json_at(tests, 0))
        return fail(err, "train and test must be arrays of at least one pair of grids");
    item.kind = ANSWER_GRID;
    for (size_t i = 0; i < json_count(tests); i++) {
        Buffer question = buffer_make(list->mem, SIZE_MAX), grid = question;
        if (!write_puzzle(train, json_at(tests, i), &question, err) ||
            !write_grid(json_at(tests, i), "output", &grid, err))
            return false;
        if (question.overflow || grid.overflow)
            return fail(err, "no room for the puzzle");
        item.question = buffer_str(&question);
        item.key = item.solution = buffer_str(&grid);
        item.followup = i > 0;
        if (!add_item(list, &item, err))
            return false;
    }
    return true;
}

bool items_add_object(ItemList *list, const Json *object, Item place, Error *err)
{
    if (!json_is(object, JSON_OBJECT))
        return fail(err, "an item must be an object on a line of its own, not %s",
                    json_type_name(object));
    Item item = place;
    item.category = json_text(either(object, "category", "High-level domain"));
    if (json_get(object, "train"))
        return add_puzzle(list, object, item, err);
    const Json *question = either(object, "question", "Question");
    const Json *stem = json_get(question, "stem");
    const Json *choices = either(stem ? question : object, "choices", "options");
    if (!read_text(stem ? stem : question, "question", &item.question, err))
        return false;
    if (!list->with_choices && (choices || json_get(object, "Correct Answer")))
        return fail(err, "this item has choices; use 'engine eval choices'");
    bool ok = list->with_choices ? read_choices(object, choices, list->mem, &item, err)
                                 : read_answer(json_get(object, "answer"), list->mem, &item, err);
    return ok && add_item(list, &item, err);
}
