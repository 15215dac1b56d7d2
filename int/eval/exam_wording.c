/* The words of every prompt. Plain text is worded as lm-evaluation-harness words ARC and GSM8K. */
#include "int/eval/exam.h"
#include "rt/str.h"

static void write_question(const Exam *exam, const Item *item, Buffer *out)
{
    buffer_append(out, item->question);
    for (size_t i = 0; exam->method != METHOD_LIKELIHOOD && i < item->choice_count; i++)
        buffer_printf(out, "\n%c. %.*s", (int)('A' + i), STR_ARG(item->choices[i]));
}

void exam_write_choice(const Exam *exam, const Item *item, size_t choice, Buffer *out)
{
    if (exam->method == METHOD_LIKELIHOOD)
        buffer_printf(out, " %.*s", STR_ARG(item->choices[choice]));
    else
        buffer_printf(out, " %c", (int)('A' + choice));
}

static void write_asking(const Exam *exam, const Item *item, Buffer *out)
{
    buffer_append_c(out, "Question: ");
    write_question(exam, item, out);
    buffer_append_c(out, "\nAnswer:");
}

void exam_write_text(const Exam *exam, const Item *item, Buffer *out)
{
    for (size_t i = 0; i < exam->example_count; i++) {
        const Item *example = &exam->examples[i];
        write_asking(exam, example, out);
        if (example->choice_count)
            exam_write_choice(exam, example, example->right, out);
        else
            buffer_printf(out, "%c%.*s", example->kind == ANSWER_GRID ? '\n' : ' ',
                          STR_ARG(example->solution));
        buffer_append_c(out, "\n\n");
    }
    write_asking(exam, item, out);
}

bool messages_add(Json *messages, const char *role, Str text, Arena *mem)
{
    Json message = json_make_object();
    return json_set(&message, STR("role"), json_make_string(str_from_c(role)), mem) &&
           json_set(&message, STR("content"), json_make_string(text), mem) &&
           json_push(messages, message, mem);
}

static bool add_question(const Exam *exam, const Item *item, Arena *mem, Json *messages)
{
    static const char *const requests[] = {
        [ANSWER_TEXT] = "End your reply with \"The answer is\" and the answer alone.",
        [ANSWER_NUMBER] = "End your reply with \"The answer is\" and the number alone.",
        [ANSWER_GRID] = "End your reply with that grid, a row of digits on each line.",
    };
    Buffer text = buffer_make(mem, SIZE_MAX);
    write_question(exam, item, &text);
    buffer_printf(&text, "\n\n%s",
                  item->choice_count
                      ? "End your reply with \"The answer is\" and the letter of the right choice."
                      : requests[item->kind]);
    return !text.overflow && messages_add(messages, "user", buffer_str(&text), mem);
}

static bool add_solution(const Item *example, Arena *mem, Json *messages)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    bool worked = str_find_byte(example->solution, '\n') != STR_NOT_FOUND;
    if (example->choice_count)
        buffer_printf(&text, "The answer is %c.", (int)('A' + example->right));
    else if (example->kind == ANSWER_GRID)
        buffer_append(&text, example->solution);
    else if (worked)
        buffer_printf(&text, "%.*s\nThe answer is %.*s.", STR_ARG(example->solution),
                      STR_ARG(example->key));
    else
        buffer_printf(&text, "The answer is %.*s.", STR_ARG(example->solution));
    return !text.overflow && messages_add(messages, "assistant", buffer_str(&text), mem);
}

bool exam_make_messages(const Exam *exam, const Item *item, Arena *mem, Json *out)
{
    *out = json_make_array();
    bool ok = !exam->system.len || messages_add(out, "system", exam->system, mem);
    for (size_t i = 0; ok && i < exam->example_count; i++)
        ok = add_question(exam, &exam->examples[i], mem, out) &&
             add_solution(&exam->examples[i], mem, out);
    return ok && add_question(exam, item, mem, out);
}
