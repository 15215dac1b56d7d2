/* A layer's attention, on the queries, keys and values that lie side by side in pass->inner. */
#ifndef INT_MODEL_ATTENTION_H
#define INT_MODEL_ATTENTION_H

#include "int/cache/kv_cache.h"
#include "int/model/pass.h"

static inline uint8_t *const *pages_of(const Layer *layer, const Row *row)
{
    return layer->spec.window ? row->sequence->window_pages : row->sequence->pages;
}

/* Writes every row's keys and values to its sequence's pages. */
void attention_store(Pass *pass, const Layer *layer);

/* Replaces every row's queries with what they attend to. */
void attention_apply(Pass *pass, const Layer *layer);

#endif
