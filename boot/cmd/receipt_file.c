#include "boot/cmd/receipt_file.h"

#include "gguf/new_file.h"
#include "int/audit/evidence.h"
#include "rt/str.h"

bool output_check_replaceable(const char *path, Arena *mem, Error *err)
{
    Error ignored;
    Gguf *model;
    if (gguf_open(path, &model, &ignored)) {
        gguf_close(model);
        return fail(err, "%s is a model, and would be replaced", path);
    }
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
    *file = (ReceiptFile){ path, buffer_make(mem, SIZE_MAX) };
    if (!*path || str_equal_c(STR("-"), path))
        return fail(err, "--receipt needs a file's name: stdout is for the answer");
    NewFile trial = { 0 };
    bool ok = output_check_replaceable(path, mem, err) && new_file_start(path, mem, &trial, err);
    new_file_abandon(&trial);
    return ok || fail(err, "--receipt: %s", err->text);
}

bool receipt_file_add(ReceiptFile *file, const Job *job, Error *err)
{
    WrittenReceipt written;
    bool ok = receipt_write(job, NULL, &written, err);
    if (ok)
        buffer_append(&file->lines, written.line);
    arena_destroy(&written.mem);
    NewFile draft = { 0 };
    ok = ok && (!file->lines.overflow || fail(err, "no room for another receipt")) &&
         new_file_start(file->path, file->lines.mem, &draft, err) &&
         os_file_write(draft.file, file->lines.ptr, file->lines.len, err) &&
         new_file_finish(&draft, err);
    new_file_abandon(&draft);
    return ok || fail(err, "--receipt: %s", err->text);
}
