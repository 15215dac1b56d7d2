#include "int/audit/replayer.h"

#include "gguf/generated.h"
#include "tests/harness.h"
#include "tests/int/decode/rig.h"

static Receipt true_receipt(void)
{
    static const ReceiptLabel label = { .max_bytes = RECORD_MAX_BYTES };
    TextModel model;
    Runner runner;
    Error err;
    rig_open_model("granitemoe", (InstanceOptions){ .threads = 1 }, &model);
    CHECK_OK(runner_start(&runner, &model, 1, &err), err);
    Request request = rig_request(20, 0, 0);
    request.receipt = &label;
    Job *job = service_submit(runner.service, &request, &(Refusal){ 0 });
    CHECK(job && runner_finish(&runner, job).kind == EVENT_DONE);
    WrittenReceipt written;
    Json *root = test_alloc(sizeof *root);
    CHECK_OK(receipt_write(job, NULL, &written, &err) &&
                 json_parse(written.line, test_arena(), root, &err),
             err);
    job_release(job);
    runner_stop(&runner);
    rig_close_model(&model);
    Receipt receipt;
    CHECK_EQ(receipt_open(root, test_arena(), &receipt, &err), VERDICT_SAME);
    return receipt;
}

TEST(replayer_does_not_blame_the_receipt_for_experts_that_it_cannot_read)
{
    Receipt receipt = true_receipt();
    Buffer bytes = buffer_make(test_arena(), SIZE_MAX);
    InstanceOptions options = { .threads = 1, .expert_cache = 200 * KIB };
    Gguf *file;
    Replayer replayer;
    Error err;
    CHECK_OK(generated_write(generated_model("granitemoe"), NULL, &bytes, &err) &&
                 gguf_open_memory(buffer_str(&bytes), &file, &err) &&
                 replayer_open(&replayer, file, &options, &err),
             err);
    const GgufTensor *experts = gguf_find_tensor(file, "blk.0.ffn_up_exps.weight");
    const Verdict verdicts[] = { VERDICT_UNCHECKED, VERDICT_SAME };
    for (size_t round = 0; round < COUNT_OF(verdicts); round++) {
        for (size_t i = 0; i < experts->bytes; i += 64)
            bytes.ptr[experts->offset + i] ^= 1;
        CHECK_EQ(replayer_check(&replayer, &receipt, &err), verdicts[round]);
    }
    replayer_close(&replayer);
    gguf_close(file);
}
