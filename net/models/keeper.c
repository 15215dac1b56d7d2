#include "net/models/keeper.h"

#include "int/session/identity.h"
#include "int/session/load.h"
#include "rt/format.h"
#include "rt/str.h"

#define LOOK_NS (250 * NS_PER_MS)

enum { NAME_BYTES = 8 };

/* The model's own digits come first, so that an operator can tell whose file it is. */
static const char *make_path(const char *folder, const ModelIdentity *identity, Arena *mem)
{
    uint8_t storage[SESSION_IDENTITY_MAX], digest[SHA256_BYTES];
    Str text = session_identity_text(identity, storage);
    sha256(text.ptr, text.len, digest);
    char model[2 * NAME_BYTES + 1], rest[2 * NAME_BYTES + 1];
    format_hex(model, identity->sha256, NAME_BYTES);
    format_hex(rest, digest, NAME_BYTES);
    Buffer path = buffer_make(mem, SIZE_MAX);
    buffer_printf(&path, "%s/%s-%s.v%d.session%c", folder, model, rest, SESSION_VERSION, 0);
    return path.overflow ? NULL : (const char *)path.ptr;
}

static void report(const Keeper *keeper, const char *verb, SessionSize size, uint64_t start_ns)
{
    print_err("'%.*s': %s %zu tokens of prompts in %llums: %s, %llu bytes\n",
              STR_ARG(keeper->served->name), verb, size.tokens,
              (unsigned long long)((os_monotonic_ns() - start_ns) / NS_PER_MS), keeper->path,
              (unsigned long long)size.bytes);
}

static void warn(const Keeper *keeper, const char *what, const Error *err)
{
    print_err("warning: the prompts of '%.*s' %s: %s\n", STR_ARG(keeper->served->name), what,
              err->text);
}

static bool has_file(const Keeper *keeper)
{
    FileInfo info;
    Error ignored;
    return os_path_info(keeper->path, &info, &ignored) && info.size;
}

static bool check_replaceable(Keeper *keeper, Error *err)
{
    keeper->spares_file = keeper->spares_file && has_file(keeper);
    return !keeper->spares_file ||
           fail(err, "%s was refused or holds a conversation, and is left as it is; remove it",
                keeper->path);
}

static void restore(Keeper *keeper, Arena *scratch)
{
    const Served *served = keeper->served;
    uint64_t start = os_monotonic_ns();
    Session session;
    Error err;
    if (!session_prepare_path(keeper->path, scratch, &err))
        warn(keeper, "may not be saved", &err);
    keeper->spares_file = has_file(keeper);
    if (!keeper->spares_file)
        return;
    if (!session_load(keeper->path, served->model, served->service, NULL, &session, &err)) {
        warn(keeper, "were not all restored", &err);
        return;
    }
    keeper->spares_file = session.has_chat;
    report(keeper, "restored", session.size, start);
    if (session.left_out)
        print_err("note: the cache has no room for %zu more, of the oldest prompts\n",
                  session.left_out);
}

/* Pages change only by a step, or by being erased or restored. */
static bool same_cache(ServiceLoad a, ServiceLoad b)
{
    return a.steps == b.steps && a.pages_cached == b.pages_cached;
}

/* False if it failed, and true if it only gave way. */
static bool save(Keeper *keeper, bool give_way)
{
    const Served *served = keeper->served;
    ServiceLoad load = service_load(served->service);
    if (same_cache(load, keeper->saved) && !load.running)
        return true;
    uint64_t start = os_monotonic_ns();
    SessionDraft *draft = NULL;
    SessionSize size;
    Error err;
    bool ok = check_replaceable(keeper, &err) &&
              session_draft_start(keeper->path, served->model, &draft, &err);
    if (ok && session_draft_add_latest(draft, served->service, SIZE_MAX, give_way)) {
        ok = session_draft_finish(draft, NULL, &size, &err);
        if (ok) {
            keeper->saved = load;
            report(keeper, "saved", size, start);
        }
    }
    session_draft_close(draft);
    if (!ok)
        warn(keeper, "were not saved", &err);
    return ok;
}

/* After a failure it waits for new work, so that a full disk does not fill the log. */
static void save_when_idle(void *context)
{
    Keeper *keeper = context;
    ServiceLoad seen = keeper->saved;
    uint64_t due = UINT64_MAX;
    while (!event_wait(&keeper->stop, LOOK_NS)) {
        ServiceLoad load = service_load(keeper->served->service);
        uint64_t now = os_monotonic_ns();
        if (load.running || load.waiting || !same_cache(load, seen))
            due = now + keeper->idle_ns;
        else if (now >= due)
            due = save(keeper, true) ? now + keeper->idle_ns : UINT64_MAX;
        seen = load;
    }
}

bool keeper_start(Keeper *keeper, KeeperOptions options, const Served *served, Arena *mem,
                  Error *err)
{
    if (!options.folder || instance_info(served->model->instance)->pooling)
        return true;
    keeper->path = make_path(options.folder, &served->model->identity, mem);
    if (!keeper->path)
        return fail(err, "no memory for the name of a session file");
    mutex_lock(&keeper->lock);
    keeper->served = served;
    keeper->idle_ns = options.idle_ns;
    restore(keeper, mem);
    if (!check_replaceable(keeper, err))
        warn(keeper, "will not be saved", err);
    keeper->saved = service_load(served->service);
    keeper->thread = options.idle_ns ? os_thread_start(save_when_idle, keeper) : NULL;
    bool ok = keeper->thread || !options.idle_ns;
    mutex_unlock(&keeper->lock);
    return ok || fail(err, "the system refused a thread to save prompts");
}

void keeper_stop(Keeper *keeper)
{
    mutex_lock(&keeper->lock);
    if (keeper->thread) {
        event_signal(&keeper->stop);
        os_thread_join(keeper->thread);
    }
    if (keeper->served)
        save(keeper, false);
    keeper->thread = NULL;
    keeper->served = NULL;
    mutex_unlock(&keeper->lock);
}
