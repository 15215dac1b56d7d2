/* Holds some of a model's routed experts, and reads the others from the file when a pass needs
 * them. What is read must have the checksum that it had at the start, so a pass computes with the
 * weights that were loaded, or fails. docs/memory.md has the policy. */
#ifndef INT_MODEL_EXPERT_CACHE_H
#define INT_MODEL_EXPERT_CACHE_H

#include "int/model/pass.h"

/* Of the routed experts, packed. All are 0 if there are none. */
typedef struct {
    uint64_t all, per_token;
    uint64_t least;       /* that a cache can work with */
    uint64_t bookkeeping; /* that it needs beside */
} ExpertSizes;

ExpertSizes expert_sizes(const Model *model, size_t threads);

/* Takes the routed experts out of model->sources. It reads and packs each once, so it refuses what
 * model_load would. `bytes` is from sizes.least to sizes.all. */
MUST_USE bool expert_cache_open(Model *model, Pool *pool, uint64_t bytes, ExpertCache **out,
                                Error *err);
/* Accepts NULL. */
void expert_cache_close(ExpertCache *cache);

/* Once a layer has been routed. The experts that are needed are those whose groups have rows. */
void expert_cache_expect(ExpertCache *cache, const Layer *layer, const ExpertGroup *groups);

typedef enum { EXPERT_HIDDEN, EXPERT_DOWN } ExpertPart; /* gate and up; down */

/* Brings in that part of as many needed experts as fit, from `first` on, and returns the expert
 * after them. They stay until the next call. After a failure it returns `first`. */
size_t expert_cache_fetch(ExpertCache *cache, const Layer *layer, ExpertPart part, size_t first);

/* NULL unless a fetch has failed since the start or expert_cache_retry. */
const Error *expert_cache_failure(const ExpertCache *cache);
void expert_cache_retry(ExpertCache *cache);

ExpertTraffic expert_cache_traffic(const ExpertCache *cache);

#endif
