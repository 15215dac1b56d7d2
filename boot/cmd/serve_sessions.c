#include "boot/cmd/serve_sessions.h"

#include "int/session/save.h"

const Flag flag_session_folder = {
    .names = "--session-dir",
    .value_name = "DIR",
    .help = "keep the cached prompts in this folder, across restarts and unloads",
};

const Flag flag_session_idle = {
    .names = "--session-idle",
    .kind = FLAG_INTEGER,
    .value_name = "SECONDS",
    .max = INT32_MAX,
    .fallback = "60",
    .help = "also save them there after so long without a request; 0 for never",
};

const Flag flag_slot_folder = {
    .names = "--slot-save-path",
    .value_name = "DIR",
    .help = "let clients save and restore prompts in this folder, by POST /slots/0",
};

static bool check_folder(const char *folder, Arena *mem, Error *err)
{
    FileInfo info;
    if (!os_path_info(folder, &info, err))
        return false;
    if (info.kind != FILE_DIRECTORY)
        return fail(err, "%s is not a folder", folder);
    Buffer path = buffer_make(mem, SIZE_MAX);
    buffer_printf(&path, "%s/trial.session%c", folder, 0);
    ASSERT(!path.overflow);
    return session_prepare_path((const char *)path.ptr, mem, err);
}

bool serve_sessions_read(const Args *args, Arena *mem, StoreOptions *out, SandboxGrants *grants,
                         Error *err)
{
    const Flag *const flags[] = { &flag_session_folder, &flag_slot_folder };
    const char **folders = ARENA_ARRAY(mem, const char *, COUNT_OF(flags));
    ASSERT(folders);
    grants->folders = folders;
    out->keeping =
        (KeeperOptions){ args_text(args, &flag_session_folder),
                         (uint64_t)args_integer(args, &flag_session_idle) * NS_PER_SECOND };
    out->slot_folder = args_text(args, &flag_slot_folder);
    if (args_given(args, &flag_session_idle) && !out->keeping.folder)
        return fail(err, "--session-idle needs --session-dir");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *folder = args_text(args, flags[i]);
        if (folder && !check_folder(folder, mem, err))
            return fail(err, "%s: %s", flags[i]->names, err->text);
        if (folder)
            folders[grants->folder_count++] = folder;
    }
    return true;
}
