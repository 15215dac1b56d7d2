#include "net/api/catalog.h"

#include "rt/str.h"

enum { MAX_QUOTED_NAME = 80 };

static Str without_default_tag(Str name)
{
    Str tag = STR(":latest");
    if (name.len > tag.len && str_equal_nocase(str_skip(name, name.len - tag.len), tag))
        name.len -= tag.len;
    return name;
}

bool model_names_match(Str a, Str b)
{
    return str_equal_nocase(without_default_tag(a), without_default_tag(b));
}

size_t catalog_count(const Catalog *catalog)
{
    return catalog->count;
}

const Served *catalog_at(const Catalog *catalog, size_t index)
{
    ASSERT(index < catalog->count);
    return catalog->models[index];
}

/* As many names as the message has room for. */
static void add_names(const Catalog *catalog, Error *message)
{
    error_set(message, "%s; this server has%s", message->text, catalog->count ? "" : " none");
    for (size_t i = 0; i < catalog->count; i++)
        error_set(message, "%s%s '%.*s'", message->text, i ? "," : "",
                  STR_ARG(catalog->models[i]->name));
}

const Served *catalog_find(const Catalog *catalog, Str name, ApiError *error)
{
    if (!name.len && catalog->count == 1)
        return catalog->models[0];
    for (size_t i = 0; name.len && i < catalog->count; i++) {
        const Served *served = catalog->models[i];
        if (model_names_match(name, served->name) || model_names_match(name, served->other_name) ||
            str_equal_nocase(name, str_from_c(card_sha256(&served->card))))
            return served;
    }
    name.len = MIN(name.len, MAX_QUOTED_NAME);
    if (name.len)
        (void)api_fail(error, HTTP_NOT_FOUND, "model", "model_not_found",
                       "there is no model '%.*s'", STR_ARG(name));
    else
        (void)api_fail(error, HTTP_BAD_REQUEST, "model", "missing_required_parameter",
                       "the request must name a model");
    add_names(catalog, &error->message);
    return NULL;
}
