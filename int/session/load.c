#include "int/session/load.h"

#include "int/cache/prefix_tree.h"
#include "int/session/identity.h"
#include "int/session/state_rows.h"
#include "int/session/tile_rows.h"
#include "rt/str.h"

/* The least that a page's record takes; and more pages than the largest cache has. */
enum { LEAST_PAGE_BYTES = 56, MAX_SAVED_PAGES = 1 << 23 };

typedef struct {
    uint32_t page;
    uint32_t end; /* the positions up to its last */
    bool placed;  /* the cache had room */
} ReadPage;

typedef struct {
    Arena mem; /* holds the loader itself */
    ModelSpec spec;
    PrefixTree *tree;
    Grafting grafting;
    ReadPage *pages;
    size_t page_count;
    bool past_first_prompt;
    size_t windows, states; /* attached so far */
    Session session;
    RecordReader reader;
} Loader;

static void loader_close(Loader *loader)
{
    os_file_close(loader->reader.file);
    Arena mem = loader->mem;
    arena_destroy(&mem);
}

/* Reads up to the end of the file's identity. ours may be NULL. */
static Loader *loader_open(const char *path, const ModelIdentity *ours, Error *err)
{
    OsFile file;
    FileInfo info;
    Arena mem;
    if (!os_file_open(path, &file, &info, err))
        return NULL;
    size_t most_pages = (size_t)MIN(info.size / LEAST_PAGE_BYTES, (uint64_t)MAX_SAVED_PAGES);
    if (!arena_create(&mem,
                      sizeof(Loader) + most_pages * sizeof(ReadPage) +
                          2 * json_parse_bound(SESSION_IDENTITY_MAX) + KIB,
                      err)) {
        os_file_close(file);
        return NULL;
    }
    Loader *loader = ARENA_NEW(&mem, Loader);
    ASSERT(loader);
    loader->pages = ARENA_ARRAY(&mem, ReadPage, most_pages);
    ASSERT(loader->pages);
    loader->mem = mem;
    loader->session.size.bytes = info.size;
    RecordReader *r = &loader->reader;
    if ((records_open(r, file, info.size) || fail(err, "%s", r->error.text)) &&
        session_identity_check(r, ours, &loader->mem, err))
        return loader;
    loader_close(loader);
    return NULL;
}

bool session_has_mark(const char *path)
{
    OsFile file;
    Error ignored;
    uint8_t mark[sizeof SESSION_MARK - 1];
    if (!os_file_open(path, &file, NULL, &ignored))
        return false;
    bool read = os_file_read_at(file, 0, mark, sizeof mark, &ignored);
    os_file_close(file);
    return read && !memcmp(mark, SESSION_MARK, sizeof mark);
}

bool session_check_start(const char *path, Error *err)
{
    Loader *loader = loader_open(path, NULL, err);
    if (loader)
        loader_close(loader);
    return loader;
}

/* ---- Pages ---- */

static bool pass_over(RecordReader *r)
{
    return records_skip(r) && records_check(r);
}

static bool fill_page(Loader *loader, uint32_t page, size_t count)
{
    KvCache *cache = loader->tree->cache;
    TileShape tiles = { &loader->spec, cache->shape.page_bytes, count };
    if (tile_rows_read(&loader->reader, tiles, cache->storage + page * tiles.bytes) &&
        records_check(&loader->reader))
        return true;
    prefix_tree_prune(loader->tree, page);
    return false;
}

static bool read_page(Loader *loader)
{
    RecordReader *r = &loader->reader;
    uint32_t parent, count;
    int32_t tokens[TILE_KEYS];
    if (!records_take(r, &parent, sizeof parent) || !records_take(r, &count, sizeof count))
        return false;
    if (parent > loader->page_count || count < 1 || count > TILE_KEYS)
        return records_refuse(r, "has a number out of range");
    ReadPage before = parent ? loader->pages[parent - 1] : (ReadPage){ PREFIX_ROOT, 0, true };
    if (before.end % TILE_KEYS || before.end >= MAX_POSITIONS ||
        loader->page_count == MAX_SAVED_PAGES)
        return records_refuse(r, "is out of place");
    if (!records_take(r, tokens, count * sizeof *tokens))
        return false;

    ReadPage now = { .end = before.end + count };
    GraftResult result = before.placed ? prefix_tree_graft(loader->tree, &loader->grafting,
                                                           before.page, tokens, count, &now.page)
                                       : GRAFT_NO_ROOM;
    if (!(result == GRAFT_NEW ? fill_page(loader, now.page, count) : pass_over(r)))
        return false;
    now.placed = result != GRAFT_NO_ROOM;
    *(now.placed ? &loader->session.size.tokens : &loader->session.left_out) += count;
    loader->past_first_prompt |= parent != loader->page_count;
    loader->pages[loader->page_count++] = now;
    return true;
}

/* The file's latest prompts come first, so an annex of theirs never gives way to a later one. */
static bool read_annex(Loader *loader, uint32_t tag)
{
    RecordReader *r = &loader->reader;
    KvCache *cache = loader->tree->cache;
    bool is_state = tag == TAG_STATE;
    AnnexPool *pool = is_state ? &cache->snapshots : &cache->windows;
    size_t *attached = is_state ? &loader->states : &loader->windows;
    if (!loader->page_count || !pool->shape.bytes)
        return records_refuse(r, "is out of place");
    ReadPage last = loader->pages[loader->page_count - 1];
    size_t count = (last.end - 1) % TILE_KEYS + 1;
    if (is_state && count < TILE_KEYS)
        return records_refuse(r, "is out of place");
    if (!last.placed || pool->of_page[last.page] || cache->pages[last.page].kept != count ||
        (loader->past_first_prompt && *attached >= pool->shape.count))
        return pass_over(r);

    ++*attached;
    uint8_t *bytes = annex_attach(pool, last.page)->bytes;
    StateShape state = { &loader->spec.delta, pool->shape.bytes, last.end };
    TileShape tiles = { &loader->spec, pool->shape.bytes, count };
    if ((is_state ? state_rows_read(r, state, bytes) : tile_rows_read(r, tiles, bytes)) &&
        records_check(r))
        return true;
    annex_drop(pool, last.page);
    return false;
}

static bool is_of_pages(uint32_t tag)
{
    return tag == TAG_PAGE || tag == TAG_WINDOW || tag == TAG_STATE;
}

/* Up to the start of the first other record, which has *tag. */
static bool read_pages(Loader *loader, uint32_t *tag)
{
    for (bool ok = true; ok && records_next(&loader->reader, tag);) {
        if (!is_of_pages(*tag))
            return true;
        ok = *tag == TAG_PAGE ? read_page(loader) : read_annex(loader, *tag);
    }
    return false;
}

/* ---- The rest ---- */

static bool is_conversation(const Json *messages)
{
    bool ok = json_is(messages, JSON_ARRAY);
    for (size_t i = 0; ok && i < json_count(messages); i++)
        ok = json_is(json_get(json_at(messages, i), "role"), JSON_STRING) &&
             json_is(json_get(json_at(messages, i), "content"), JSON_STRING);
    return ok;
}

static bool read_chat(RecordReader *r, Arena *mem, Json *out)
{
    if (!mem)
        return pass_over(r);
    size_t len = (size_t)r->left;
    uint8_t *text = len <= SESSION_CHAT_MAX ? arena_array(mem, len, 1) : NULL;
    if (!text)
        return records_refuse(r, "is too long");
    Error ignored;
    return records_take(r, text, len) && records_check(r) &&
           ((json_parse(str_make(text, len), mem, out, &ignored) && is_conversation(out)) ||
            records_refuse(r, "is not a conversation"));
}

static bool read_ending(Loader *loader, uint32_t tag, Arena *mem)
{
    RecordReader *r = &loader->reader;
    loader->session.has_chat = tag == TAG_CHAT && r->left > sizeof "[]" - 1;
    if (tag == TAG_CHAT && !(read_chat(r, mem, &loader->session.messages) && records_next(r, &tag)))
        return false;
    if (tag != TAG_END)
        return records_refuse(r, "is out of place");
    return records_check(r) &&
           (r->offset == r->size || records_refuse(r, "ends it, but more bytes follow"));
}

bool session_check_replaceable(const char *path, const ModelIdentity *ours, Error *err)
{
    Loader *loader = loader_open(path, ours, err);
    if (!loader)
        return false;
    RecordReader *r = &loader->reader;
    uint32_t tag;
    bool ok = records_next(r, &tag);
    while (ok && is_of_pages(tag))
        ok = pass_over(r) && records_next(r, &tag);
    ok = ((ok && read_ending(loader, tag, NULL)) || fail(err, "%s", r->error.text)) &&
         (!loader->session.has_chat || fail(err, "%s holds a conversation", path));
    loader_close(loader);
    return ok;
}

bool session_load(const char *path, const TextModel *model, Service *service, Arena *mem,
                  Session *out, Error *err)
{
    Loader *loader = loader_open(path, &model->identity, err);
    if (!loader)
        return false;
    bool ok = spec_read(model->file, model->identity.modes, &loader->spec, err);
    if (ok) {
        uint32_t tag;
        loader->tree = service_borrow_cache(service);
        loader->grafting = prefix_tree_begin_grafts(loader->tree);
        ok = read_pages(loader, &tag);
        service_return_cache(service);
        ok = (ok && read_ending(loader, tag, mem)) || fail(err, "%s", loader->reader.error.text);
    }
    *out = loader->session;
    loader_close(loader);
    return ok;
}

static size_t kept_tokens(const KvCache *cache)
{
    size_t tokens = 0;
    for (size_t page = 0; page < cache->shape.pages; page++)
        tokens += cache->pages[page].kept;
    return tokens;
}

size_t session_forget(Service *service)
{
    PrefixTree *tree = service_borrow_cache(service);
    size_t tokens = kept_tokens(tree->cache);
    prefix_tree_clear(tree);
    tokens -= kept_tokens(tree->cache);
    service_return_cache(service);
    return tokens;
}
