#include "int/eval/items.h"

#include "int/eval/csv.h"
#include "rt/str.h"

bool item_blame(const Item *item, Error *err)
{
    return fail(err, "%s, line %zu: %s", item->path, item->line, err->text);
}

static size_t count_lines(Str text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.ptr[i] == '\n';
    return count;
}

static bool has_ending(const char *path, Str ending)
{
    Str name = str_from_c(path);
    return name.len >= ending.len &&
           str_equal_nocase(str_skip(name, name.len - ending.len), ending);
}

/* ---- JSON Lines ---- */

/* The parser saw one line alone, so its "line 1" would mislead. */
static bool drop_parser_line(Error *err)
{
    Str message = str_from_c(err->text), phrase = STR("line 1, ");
    size_t at = str_find(message, phrase);
    if (at == STR_NOT_FOUND)
        return false;
    return fail(err, "%.*s%s", (int)at, err->text, err->text + at + phrase.len);
}

static bool parse_lines(ItemList *list, Item place, Str text, Error *err)
{
    for (; text.len; place.line++) {
        Str line = str_take_until(&text, '\n');
        Json object;
        if (str_trim(line).len &&
            !((json_parse_unique(line, list->mem, &object, err) || drop_parser_line(err)) &&
              items_add_object(list, &object, place, err)))
            return item_blame(&place, err);
    }
    return true;
}

/* ---- CSV ---- */

/* The columns that mean something. FOR_ANSWERS must be there from the first on, or FOR_CHOICES from
 * the second. */
enum { FOR_ANSWERS = 2, FOR_CHOICES = 5, COLUMN_COUNT = 8 };
static const char *const column_names[COLUMN_COUNT] = {
    "answer",
    "Question",
    "Correct Answer",
    "Incorrect Answer 1",
    "Incorrect Answer 2",
    "Incorrect Answer 3",
    "category",
    "High-level domain",
};

typedef struct {
    size_t width;                /* 0 until the first row is read */
    size_t places[COLUMN_COUNT]; /* `width` for a column that is absent */
} Columns;

static bool read_names(const Json *row, bool with_choices, Columns *out, Error *err)
{
    size_t first = with_choices, end = with_choices ? 1 + FOR_CHOICES : FOR_ANSWERS;
    out->width = row->count;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        size_t at = 0;
        while (at < row->count &&
               !str_equal_nocase(str_trim(json_text(&row->items[at])), str_from_c(column_names[i])))
            at++;
        out->places[i] = at;
        if (at == row->count && i >= first && i < end)
            return fail(err,
                        "the first row must name the columns, with commas between, and it "
                        "lacks '%s'",
                        column_names[i]);
    }
    return true;
}

static bool add_row(ItemList *list, const Columns *columns, const Json *row, Item place, Error *err)
{
    if (row->count != columns->width)
        return fail(err, "%u fields, where the first row names %zu", row->count, columns->width);
    Json object = json_make_object();
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const Json *field = json_at(row, columns->places[i]);
        if (field && !json_set(&object, str_from_c(column_names[i]), *field, list->mem))
            return fail(err, "no room for a row");
    }
    return items_add_object(list, &object, place, err);
}

static bool is_blank(const Json *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (str_trim(json_text(&row->items[i])).len)
            return false;
    return true;
}

static bool parse_csv(ItemList *list, Item place, Str text, Error *err)
{
    Columns columns = { 0 };
    while (text.len) {
        Str before = text;
        Json row;
        bool ok = csv_take_row(&text, list->mem, &row, err);
        if (ok && !is_blank(&row))
            ok = columns.width ? add_row(list, &columns, &row, place, err)
                               : read_names(&row, list->with_choices, &columns, err);
        if (!ok)
            return item_blame(&place, err);
        place.line += count_lines(str_slice(before, 0, before.len - text.len));
    }
    return true;
}

/* ---- Files ---- */

bool items_parse(ItemList *list, const char *path, Str text, Error *err)
{
    Item place = { .path = path, .line = 1 };
    if (has_ending(path, STR(".csv")))
        return parse_csv(list, place, text, err);
    /* Some name JSON Lines so too, and there the first line is a whole value. */
    Str rest = str_trim(text);
    Json whole;
    if (!has_ending(path, STR(".json")) || !rest.len ||
        json_parse(str_take_until(&rest, '\n'), list->mem, &whole, err))
        return parse_lines(list, place, text, err);
    if (!json_parse_unique(text, list->mem, &whole, err))
        return fail(err, "%s: %s", path, err->text);
    return items_add_object(list, &whole, place, err) || item_blame(&place, err);
}

static void hash_count(Sha256 *hash, uint64_t count)
{
    sha256_update(hash, &count, sizeof count);
}

static void hash_text(Sha256 *hash, Str text)
{
    hash_count(hash, text.len);
    sha256_update(hash, text.ptr, text.len);
}

void items_sha256(const Item *items, size_t count, uint8_t digest[SHA256_BYTES])
{
    Sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < count; i++) {
        const Item *item = &items[i];
        hash_text(&hash, item->question);
        hash_text(&hash, item->category);
        hash_count(&hash, item->choice_count);
        for (size_t k = 0; k < item->choice_count; k++)
            hash_text(&hash, item->choices[k]);
        hash_count(&hash, item->choice_count ? item->right : item->kind);
        hash_text(&hash, item->solution);
        hash_count(&hash, item->followup);
    }
    sha256_final(&hash, digest);
}
