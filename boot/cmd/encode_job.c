#include "boot/cmd/encode_job.h"

#include "boot/cmd/model_flags.h"
#include "rt/format.h"
#include "rt/platform.h"

enum { PERCENT_PER_LOG_LINE = 10 };

typedef struct {
    const char *path;
    bool on_terminal;
    unsigned percent; /* the last shown */
} Progress;

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    Progress *progress = context;
    unsigned step = progress->on_terminal ? 1 : PERCENT_PER_LOG_LINE;
    unsigned percent = (unsigned)(done * 100 / total) / step * step;
    if (percent > progress->percent && percent < 100) {
        print_err(progress->on_terminal ? "\r%3u%% of %s" : "%3u%% of %s\n", percent,
                  progress->path);
        progress->percent = percent;
    }
    return !os_stop_requested();
}

bool encode_job_run(const Args *args, const char *path, const char *type, EncodeWork *work,
                    Arena *mem, Error *err)
{
    Progress progress = { .path = path, .on_terminal = os_is_terminal(OS_STDERR) };
    EncodeOptions options = { .path = path,
                              .progress = show_progress,
                              .progress_context = &progress };
    if (!*path)
        return fail(err, "the output's name is empty");
    if (!mix_find(type, &options.mix, err))
        return false;
    options.pool = pool_create(model_flags_threads(args));
    if (!options.pool)
        return fail(err, "cannot start %zu threads", model_flags_threads(args));
    os_catch_stop_signals();
    FileInfo info;
    bool ok = work(args, &options, mem, err) && os_path_info(path, &info, err);
    pool_destroy(options.pool);
    if (progress.on_terminal && progress.percent)
        print_err("\r\033[K");
    if (ok)
        print_err("wrote %s: %s, %llu bytes\n", path, options.mix->name,
                  (unsigned long long)info.size);
    return ok;
}
