#include "boot/cmd/receipt_file.h"

#include "gguf/new_file.h"
#include "int/audit/evidence.h"
#include "int/session/load.h"
#include "rt/str.h"

bool output_check_replaceable(const char *path, Arena *mem, Error *err)
{
    Error ignored;
    Gguf *model;
    if (gguf_open(path, &model, &ignored)) {
        gguf_close(model);
        return fail(err, "%s is a model, and would be replaced", path);
    }
    if (session_has_mark(path))
        return fail(err, "%s is a session, and would be replaced", path);
    if (str_ends_with(str_from_c(path), STR(LOG_HEAD_SUFFIX)) ||
        exhibit_first_sequence(&(Exhibit){ .name = path }))
        return fail(err, "%s is part of an audit log, and would be replaced", path);
    Buffer head = buffer_make(mem, SIZE_MAX);
    buffer_printf(&head, "%s" LOG_HEAD_SUFFIX "%c", path, 0);
    return head.overflow || !os_path_info((const char *)head.ptr, &(FileInfo){ 0 }, &ignored) ||
           fail(err, "%s is an audit log, and would be replaced", path);
}

bool receipt_file_start(ReceiptFile *file, const char *path, Arena *mem, Error *err)
{
    *file = (ReceiptFile){ path, .mem = mem };
    if (!*path || str_equal_c(STR("-"), path))
        return fail(err, "--receipt needs a file's name: stdout is for the answer");
    NewFile trial = { 0 };
    bool ok = output_check_replaceable(path, mem, err) && new_file_start(path, mem, &trial, err);
    new_file_abandon(&trial);
    return ok || fail(err, "--receipt: %s", err->text);
}

static bool copy_earlier(const ReceiptFile *file, OsFile to, Error *err)
{
    uint8_t chunk[64 * KIB];
    for (uint64_t at = 0; at < file->size; at += sizeof chunk) {
        size_t len = (size_t)MIN(file->size - at, sizeof chunk);
        if (!os_file_read_at(file->earlier, at, chunk, len, err) ||
            !os_file_write(to, chunk, len, err))
            return false;
    }
    return true;
}

static bool replace(ReceiptFile *file, Str line, NewFile *draft, Error *err)
{
    OsFile next;
    if (!new_file_start(file->path, file->mem, draft, err) ||
        !copy_earlier(file, draft->file, err) ||
        !os_file_write(draft->file, line.ptr, line.len, err) ||
        !os_file_open(draft->temporary, &next, NULL, err))
        return false;
    if (!new_file_finish(draft, err)) {
        os_file_close(next);
        return false;
    }
    if (file->size)
        os_file_close(file->earlier);
    file->earlier = (OsFile){ next.handle, file->path };
    file->size += line.len;
    return true;
}

bool receipt_file_add(ReceiptFile *file, const Job *job, Error *err)
{
    WrittenReceipt written;
    NewFile draft = { 0 };
    bool ok = receipt_write(job, NULL, &written, err) && replace(file, written.line, &draft, err);
    new_file_abandon(&draft);
    arena_destroy(&written.mem);
    return ok || fail(err, "--receipt: %s", err->text);
}
