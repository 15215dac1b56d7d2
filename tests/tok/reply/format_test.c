#include "tests/tok/toy.h"
#include "tok/reply/tags.h"

TEST(reply_format_gives_mistrals_reasoning_tokens_the_usual_tags)
{
    ReplyFormat format = reply_format_of_source(STR("[THINK]{{ thought }}[/THINK]"));
    CHECK(format.thinks);
    Toy *toy = toy_bpe("gpt-2");
    int32_t open = toy_token(toy, "[THINK]", CONTROL), close = toy_token(toy, "[/THINK]", CONTROL);
    int32_t other = toy_token(toy, "[INST]", CONTROL);
    const Tokenizer *tok = tags_reveal(toy_load(toy), format, test_arena());
    CHECK_STR(tokenizer_bytes(tok, open), "<think>");
    CHECK_STR(tokenizer_bytes(tok, close), "</think>");
    CHECK_STR(tokenizer_bytes(tok, other), "");
}

TEST(reply_format_does_not_take_a_list_of_calls_for_hermes)
{
    CHECK(reply_format_of_source(STR("tools <tool_call>{\"arguments\"")).calls);
    CHECK(!reply_format_of_source(STR("tools <tool_call> <tool_calls>[{\"arguments\"")).calls);
}
