#include "int/session/save.h"

#include "gguf/new_file.h"
#include "int/session/identity.h"
#include "int/session/load.h"
#include "int/session/selection.h"
#include "int/session/state_rows.h"
#include "int/session/tile_rows.h"
#include "rt/str.h"

/* As a snapshot's: a chat's next turn may rewrite the last tokens of this one's prompt. */
enum { PROMPT_MARGIN = 8 };

struct SessionDraft {
    Arena mem; /* holds the draft itself */
    const TextModel *model;
    NewFile file;
    ModelSpec spec;
    size_t tokens;
    RecordWriter writer;
};

static void write_record(RecordWriter *w, uint32_t tag, Str bytes)
{
    records_begin(w, tag, bytes.len);
    records_put(w, bytes.ptr, bytes.len);
    records_end(w);
}

bool session_draft_start(const char *path, const TextModel *model, SessionDraft **out, Error *err)
{
    /* A growing buffer leaves its earlier copies behind. */
    size_t size = sizeof(SessionDraft) + selection_size(instance_cache(model->instance)) +
                  4 * SESSION_CHAT_MAX + 2 * str_from_c(path).len + MIB;
    Arena mem;
    if (!arena_create(&mem, size, err))
        return false;
    SessionDraft *draft = ARENA_NEW(&mem, SessionDraft);
    ASSERT(draft);
    draft->mem = mem;
    draft->model = model;
    if (!spec_read(model->file, model->identity.modes, &draft->spec, err) ||
        !new_file_start_private(path, &draft->mem, &draft->file, err)) {
        session_draft_close(draft);
        return false;
    }
    uint8_t identity[SESSION_IDENTITY_MAX];
    records_start(&draft->writer, draft->file.file);
    write_record(&draft->writer, TAG_IDENTITY, session_identity_text(&model->identity, identity));
    *out = draft;
    return true;
}

static void write_page(SessionDraft *draft, const PrefixTree *tree, ChosenPage chosen)
{
    const KvCache *cache = tree->cache;
    RecordWriter *w = &draft->writer;
    uint32_t head[] = { chosen.parent, (uint32_t)chosen.count };
    TileShape tiles = { &draft->spec, cache->shape.page_bytes, chosen.count };
    size_t token_bytes = chosen.count * sizeof(int32_t);
    records_begin(w, TAG_PAGE, sizeof head + token_bytes + tile_rows_bytes(tiles));
    records_put(w, head, sizeof head);
    records_put(w, prefix_tree_page(tree, chosen.page).tokens, token_bytes);
    tile_rows_write(w, tiles, cache->storage + chosen.page * tiles.bytes);
    records_end(w);
    if (chosen.window) {
        tiles.bytes = cache->shape.window_bytes;
        records_begin(w, TAG_WINDOW, tile_rows_bytes(tiles));
        tile_rows_write(w, tiles, cache->windows.of_page[chosen.page]->bytes);
        records_end(w);
    }
    if (chosen.state) {
        StateShape state = { &draft->spec.delta, cache->shape.state_bytes,
                             chosen.start + chosen.count };
        records_begin(w, TAG_STATE, state_rows_bytes(state));
        state_rows_write(w, state, cache->snapshots.of_page[chosen.page]->bytes);
        records_end(w);
    }
    draft->tokens += chosen.count;
}

/* The last token is always run again, for its logits. A window or a state can go back only to the
 * end of what is saved. */
size_t session_wanted_tokens(const TextModel *model, size_t count)
{
    KvShape shape = instance_cache(model->instance)->shape;
    size_t spare = 1 + (shape.window_bytes || shape.state_bytes ? PROMPT_MARGIN : 0);
    size_t wanted = count - MIN(count, spare);
    return shape.state_bytes ? wanted / TILE_KEYS * TILE_KEYS : wanted;
}

void session_draft_add_prompt(SessionDraft *draft, Service *service, Tokens tokens)
{
    PrefixTree *tree = service_borrow_cache(service);
    size_t most = session_wanted_tokens(draft->model, tokens.count);
    if (prefix_tree_usable(tree, tokens.ids, most) < most) /* it went on from past the margin */
        most = tokens.count - 1;
    Selection chosen = select_prefix(tree, tokens.ids, most, &draft->mem);
    for (size_t i = 0; i < chosen.count && !draft->writer.failed; i++)
        write_page(draft, tree, chosen.pages[i]);
    service_return_cache(service);
}

static bool is_wanted(Service *service)
{
    ServiceLoad load = service_load(service);
    return load.running || load.waiting;
}

bool session_draft_add_latest(SessionDraft *draft, Service *service, size_t prompts, bool give_way)
{
    PrefixTree *tree = service_borrow_cache(service);
    Selection chosen = select_latest(tree, prompts, &draft->mem);
    bool gave_way = false;
    for (size_t i = 0; i < chosen.count && !draft->writer.failed && !gave_way; i++) {
        write_page(draft, tree, chosen.pages[i]);
        gave_way = give_way && is_wanted(service);
    }
    service_return_cache(service);
    return !gave_way;
}

size_t session_draft_tokens(const SessionDraft *draft)
{
    return draft->tokens;
}

bool session_draft_finish(SessionDraft *draft, const Json *messages, SessionSize *size, Error *err)
{
    if (messages) {
        Buffer text = buffer_make(&draft->mem, SESSION_CHAT_MAX);
        json_write_tree(&(JsonWriter){ .out = &text }, messages);
        if (text.overflow)
            return fail(err, "the conversation is over the %zu MiB that %s can hold",
                        SESSION_CHAT_MAX / MIB, draft->file.file.path);
        write_record(&draft->writer, TAG_CHAT, buffer_str(&text));
    }
    write_record(&draft->writer, TAG_END, STR(""));
    *size = (SessionSize){ draft->tokens, draft->writer.written };
    return records_flush(&draft->writer, err) && new_file_finish(&draft->file, err);
}

void session_draft_close(SessionDraft *draft)
{
    if (!draft)
        return;
    new_file_abandon(&draft->file);
    Arena mem = draft->mem;
    arena_destroy(&mem);
}

bool session_prepare_path(const char *path, Arena *scratch, Error *err)
{
    new_file_sweep(path, scratch);
    size_t mark = arena_mark(scratch);
    NewFile probe = { 0 };
    bool ok = new_file_start_private(path, scratch, &probe, err);
    new_file_abandon(&probe);
    arena_rewind(scratch, mark);
    return ok;
}
