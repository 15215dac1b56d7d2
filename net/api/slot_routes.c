/* llama-server's POST /slots/0?action=save, restore and erase. All answers share one cache here,
 * which is slot 0: a save takes its latest prompt, and a restore adds to it. */
#include "int/session/load.h"
#include "net/api/fields.h"
#include "net/api/openai.h"
#include "net/api/routes.h"
#include "net/models/store.h"
#include "rt/json_put.h"
#include "rt/platform.h"
#include "rt/str.h"

enum { MAX_FILE_NAME = 200 };

typedef struct {
    const Served *served;
    Str folder, name;
    const char *path;
    uint64_t start_ns;
    JsonWriter reply;
} SlotCall;

static Str query_value(Str query, const char *key)
{
    while (query.len) {
        Str value = str_take_until(&query, '&');
        if (str_equal_c(str_take_until(&value, '='), key))
            return value;
    }
    return STR("");
}

static bool read_path(const Incoming *in, SlotCall *call, ApiError *error)
{
    if (!field_string(in->body, "filename", &call->name, error))
        return false;
    Str name = call->name;
    bool plain = name.len && name.len <= MAX_FILE_NAME && name.ptr[0] != '.';
    for (size_t i = 0; i < name.len; i++)
        plain &= name.ptr[i] >= ' ' && name.ptr[i] != 0x7F && name.ptr[i] != '/';
    if (!plain)
        return api_refuse(error, "filename",
                          "filename must have 1 to %d bytes, with no '/', no control character "
                          "and no '.' first",
                          MAX_FILE_NAME);
    Buffer path = buffer_make(in->scratch, SIZE_MAX);
    buffer_printf(&path, "%.*s/%.*s%c", STR_ARG(call->folder), STR_ARG(name), 0);
    call->path = (const char *)path.ptr;
    put_str(&call->reply, "filename", name);
    return !path.overflow || api_no_memory(error);
}

/* Clients are not told where the folder is. */
static bool refuse_file(const SlotCall *call, HttpStatus status, const char *code, ApiError *error)
{
    Str text = str_from_c(error->message.text);
    size_t at = str_find(text, str_from_c(call->path));
    if (at == STR_NOT_FOUND)
        return api_fail(error, status, "filename", code, "%.*s cannot be used",
                        STR_ARG(call->name));
    return api_fail(error, status, "filename", code, "%.*s%s", (int)at, error->message.text,
                    error->message.text + at + call->folder.len + 1);
}

static void put_outcome(SlotCall *call, const char *const keys[3], SessionSize size)
{
    put_count(&call->reply, keys[0], size.tokens);
    put_count(&call->reply, keys[1], size.bytes);
    open_object(&call->reply, "timings");
    put_count(&call->reply, keys[2], (os_monotonic_ns() - call->start_ns) / NS_PER_MS);
    json_end_object(&call->reply);
}

static bool check_target(const SlotCall *call, ApiError *error)
{
    FileInfo info;
    if (!os_path_info(call->path, &info, &error->message) || !info.size)
        return true;
    if (!session_has_mark(call->path))
        return api_refuse(error, "filename", "%.*s is no session file, and would be replaced",
                          STR_ARG(call->name));
    return session_check_replaceable(call->path, &call->served->model->identity, &error->message) ||
           fail(&error->message, "%s, so it is not replaced", error->message.text) ||
           refuse_file(call, HTTP_BAD_REQUEST, "session_not_saved", error);
}

static bool save(SlotCall *call, Arena *scratch, ApiError *error)
{
    if (!check_target(call, error))
        return false;
    SessionDraft *draft = NULL;
    SessionSize size;
    bool ok = session_prepare_path(call->path, scratch, &error->message) &&
              session_draft_start(call->path, call->served->model, &draft, &error->message) &&
              session_draft_add_latest(draft, call->served->service, 1, false);
    bool empty = ok && !session_draft_tokens(draft);
    ok = ok && !empty && session_draft_finish(draft, NULL, &size, &error->message);
    session_draft_close(draft);
    if (empty)
        return api_fail(error, HTTP_BAD_REQUEST, NULL, "session_not_saved",
                        "the cache holds no prompt to save");
    if (!ok)
        return refuse_file(call, HTTP_INTERNAL_ERROR, "session_not_saved", error);
    put_outcome(call, (const char *const[]){ "n_saved", "n_written", "save_ms" }, size);
    return true;
}

static bool restore(SlotCall *call, ApiError *error)
{
    Session session;
    if (!session_load(call->path, call->served->model, call->served->service, NULL, &session,
                      &error->message))
        return refuse_file(call, HTTP_BAD_REQUEST, "session_not_restored", error);
    put_outcome(call, (const char *const[]){ "n_restored", "n_read", "restore_ms" }, session.size);
    return true;
}

static bool act(const Incoming *in, SlotCall *call, ApiError *error)
{
    Str action = query_value(in->query, "action");
    if (str_equal_c(action, "save"))
        return read_path(in, call, error) && save(call, in->scratch, error);
    if (str_equal_c(action, "restore"))
        return read_path(in, call, error) && restore(call, error);
    if (!str_equal_c(action, "erase"))
        return api_refuse(error, NULL, "the URL must end in ?action=save, restore or erase");
    put_count(&call->reply, "n_erased", session_forget(in->served->service));
    return true;
}

static bool read_slot_call(const Incoming *in, Call *out, ApiError *error)
{
    SlotCall call = { .served = in->served,
                      .folder = str_from_c(store_slot_folder(in->catalog)),
                      .start_ns = os_monotonic_ns(),
                      .reply = { .out = &out->direct.body } };
    if (!call.folder.len)
        return api_unsupported(error, NULL, "this server was started without --slot-save-path");
    if (!str_equal_c(in->tail, "0"))
        return api_refuse(error, NULL, "all answers share one cache, which is /slots/0");
    if (pooling_of_file(in->served->card.file))
        return api_refuse(error, "model", "an encoder keeps no prompts");
    json_begin_object(&call.reply);
    put_count(&call.reply, "id_slot", 0);
    bool ok = act(in, &call, error);
    json_end_object(&call.reply);
    buffer_append_byte(call.reply.out, '\n');
    return ok;
}

static const Dialect slots = { .read = read_slot_call, .body_is_optional = true };

const Route slot_routes[] = {
    { "/slots/*", openai_write_error, .dialect = &slots },
    { 0 },
};
