#include "kernels/nvidia/image.h"

/* An sm_90 instruction. `low` has the opcode in bits 11:0, the first source in 31:24 and the
 * constant in 63:32; `high` has the other operands in 40:0, and the scheduling above them. */
typedef struct {
    uint64_t low, high;
} Instruction;

#define OPCODE       UINT64_C(0xFFF)
#define FIRST_SOURCE UINT64_C(0xFF000000) /* all ones is RZ, which reads as zero */
#define OPERANDS     ((UINT64_C(1) << 41) - 1)

/* HFMA2.MMA Rd, -RZ, RZ, constant and IMAD.MOV.U32 Rd, RZ, RZ, constant. */
enum { HALF_OPCODE = 0x435, HALF_OPERANDS = 0x1FF };
enum { INTEGER_OPCODE = 0x424, INTEGER_OPERANDS = 0x078E00FF };

static bool rewrite(Instruction *instruction)
{
    if ((instruction->low & (OPCODE | FIRST_SOURCE)) != (HALF_OPCODE | FIRST_SOURCE) ||
        (instruction->high & OPERANDS) != HALF_OPERANDS)
        return false;
    instruction->low = (instruction->low & ~OPCODE) | INTEGER_OPCODE;
    instruction->high = (instruction->high & ~OPERANDS) | INTEGER_OPERANDS;
    return true;
}

bool gpu_image_rewrite_half_moves(GpuImage *image, Arena *mem, size_t *rewritten, Error *err)
{
    *rewritten = 0;
    for (size_t i = 0; i < image->count; i++) {
        GpuProgram *program = &image->programs[i];
        size_t count = program->code_bytes / sizeof(Instruction);
        Instruction *code = ARENA_ARRAY(mem, Instruction, count);
        if (!code)
            return fail(err, "gpu: no memory for a copy of %s", program->name);
        memcpy(code, program->code, count * sizeof *code);
        for (size_t at = 0; at < count; at++)
            *rewritten += rewrite(&code[at]);
        program->code = (const uint8_t *)code;
    }
    return true;
}
