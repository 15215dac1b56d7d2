/* What the stages of loading share: module.c reads directives, statement.c instructions, and link.c
 * turns a kernel's statements into blocks. */
#ifndef TESTS_NVIDIA_PTX_PARSER_H
#define TESTS_NVIDIA_PTX_PARSER_H

#include "rt/buffer.h"
#include "tests/nvidia/ptx/forms.h"

enum { MAX_NAMES = 512, MAX_REGISTERS = 1 << 20, KEPT_FORMS = 1024, KEPT_CONSTANTS = 1024 };
enum { CARRY_REGISTER = SPECIAL_COUNT, UNREAD_REGISTER, FIRST_DECLARED_REGISTER };

/* Until it is linked, an operand in AREA_WARP has a register's number for its offset. */
static inline Slot register_slot(uint32_t number)
{
    return number << 2 | AREA_WARP;
}

typedef struct {
    Instruction instruction;
    uint8_t outputs, inputs;
    bool needs_warp, is_move;
    Flow flow;
    Guard guard;
    Str label; /* a branch's target; or, with no instruction and no flow, this place's name */
} Statement;

typedef enum { NAME_REGISTER, NAME_REGISTERS, NAME_PARAMETER, NAME_SHARED } NameKind;

typedef struct {
    Str text;
    NameKind kind;
    uint32_t
        first; /* a register's number, or an address: for a variable, 0 until a kernel uses it */
    uint32_t size; /* how many registers, or bytes */
    uint32_t bits; /* of a register, with 1 for a predicate; or the alignment */
} Name;

typedef struct {
    uint64_t value;
    bool wide;
    Slot slot;
} KeptConstant;

typedef struct {
    Str mnemonic;
    int packing;
    Form form;
} KeptForm;

typedef struct {
    Str rest, token; /* the token is the next to be taken, and empty at the end */
    uint32_t line;
    Arena *mem, *scratch;
    Error *err;
    Name names[MAX_NAMES];
    size_t name_count;
    KeptForm forms[KEPT_FORMS];

    PtxKernel *kernel; /* being read, as are the rest */
    Buffer statements, constants;
    Buffer register_bits; /* a byte each */
    KeptConstant kept_constants[KEPT_CONSTANTS];
} Parser;

/* Returns the token, and reads the next. */
Str ptx_next(Parser *p);
bool ptx_accept(Parser *p, const char *token);
MUST_USE bool ptx_expect(Parser *p, const char *token);
MUST_USE bool ptx_take_number(Parser *p, uint64_t *value);
/* Names the line, and returns false. */
PRINTF_LIKE(2, 3) bool ptx_refuse(Parser *p, const char *format, ...);

/* A label or an instruction. */
MUST_USE bool ptx_read_statement(Parser *p);
MUST_USE bool ptx_add_statement(Parser *p, const Statement *statement);

MUST_USE bool ptx_link(Parser *p);

#endif
