#include "int/decode/target.h"

#include "int/decode/sampler.h"
#include "rt/sync.h"
#include "tok/reply/tags.h"

enum { TARGET_BLOCKS = 3 };

struct LazyIndex {
    Mutex lock;
    Arena room;
    const TokenIndex *built;
};

/* Revealing the tags adds a few short tokens to the index. */
static size_t index_room(const Tokenizer *tok, size_t vocab)
{
    return token_index_size(tok, vocab) + MIB;
}

size_t target_size(const TextModel *model)
{
    size_t vocab = MIN(instance_info(model->instance)->vocabulary, (size_t)VOCAB_MAX);
    return vocab + sizeof(LazyIndex) + index_room(model->tokenizer, vocab) +
           tags_size(model->tokenizer, reply_format_of_template(model->chat)) +
           (size_t)TARGET_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

static void note_tokens(Target *target, uint8_t *roles)
{
    const Tokenizer *tok = target->with_tags;
    for (int32_t id = 0; (size_t)id < target->vocab; id++) {
        if (tokenizer_is_end_of_generation(tok, id))
            roles[id] = ROLE_END;
        else
            roles[id] = tokenizer_is_sampleable(tok, id) ? ROLE_ORDINARY : ROLE_PADDING;
        size_t bytes = tokenizer_bytes(tok, id).len;
        target->max_token_bytes = MAX(target->max_token_bytes, bytes);
    }
    target->roles = roles;
}

bool target_init_sized(Target *target, const TextModel *model, size_t vocab, size_t context,
                       Arena *mem, Error *err)
{
    if (vocab > VOCAB_MAX)
        return fail(err, "the model has %zu tokens; the sampler takes %d", vocab, VOCAB_MAX);
    ReplyFormat reply = reply_format_of_template(model->chat);
    const Tokenizer *with_tags = tags_reveal(model->tokenizer, reply, mem);
    uint8_t *roles = ARENA_ARRAY(mem, uint8_t, vocab);
    LazyIndex *index = ARENA_NEW(mem, LazyIndex);
    size_t room_size = with_tags ? token_index_size(with_tags, vocab) : 0;
    uint8_t *room = ARENA_ARRAY(mem, uint8_t, room_size);
    if (!with_tags || !roles || !index || !room)
        return fail(err, "no room to describe the model's %zu tokens", vocab);
    index->room = (Arena){ .base = room, .cap = room_size };
    *target = (Target){ .model = model,
                        .vocab = vocab,
                        .context = context,
                        .reply = reply,
                        .with_tags = with_tags,
                        .index = index };
    note_tokens(target, roles);
    return true;
}

bool target_init(Target *target, const TextModel *model, Arena *mem, Error *err)
{
    const InstanceInfo *info = instance_info(model->instance);
    return target_init_sized(target, model, info->vocabulary, info->context, mem, err);
}

const TokenIndex *target_token_index(const Target *target)
{
    LazyIndex *index = target->index;
    mutex_lock(&index->lock);
    if (!index->built)
        index->built = token_index_create(target->with_tags, target->vocab, &index->room);
    const TokenIndex *built = index->built;
    mutex_unlock(&index->lock);
    ASSERT(built);
    return built;
}
