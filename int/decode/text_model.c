#include "int/decode/text_model.h"

bool text_model_load_text(TextModel *model, Arena *mem, Error *err)
{
    const ModelIdentity *identity = &model->identity;
    if (!tokenizer_load(model->file, identity->split_rule, mem, &model->tokenizer, err))
        return false;
    bool has_chat =
        identity->template.len
            ? chat_template_compile(identity->template, mem, &model->chat, &model->chat_problem)
            : chat_template_load(model->file, mem, &model->chat, &model->chat_problem);
    if (!has_chat)
        model->chat = NULL;
    return true;
}

bool text_model_check_rows(const TextModel *model, Error *err)
{
    size_t rows = instance_info(model->instance)->vocabulary;
    int32_t tokens = tokenizer_vocab_size(model->tokenizer);
    return (size_t)tokens <= rows ||
           fail(err, "the tokenizer has %d tokens, but the weights only %zu", tokens, rows);
}
