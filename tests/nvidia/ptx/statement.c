/* Instructions and their operands. */
#include "rt/str.h"
#include "tests/nvidia/ptx/parser.h"

/* A register, or with `bits` of 0 a number. */
typedef struct {
    uint32_t bits, number;
    uint64_t value;
} Operand;

static bool find_special(Str text, Operand *operand)
{
    static const char *const names[SPECIAL_COUNT] = {
        "%tid.x",   "%tid.y",   "%tid.z",    "%ntid.x",   "%ntid.y",   "%ntid.z", "%ctaid.x",
        "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z", "%laneid",
    };
    for (uint32_t number = 0; number < SPECIAL_COUNT; number++) {
        *operand = (Operand){ .bits = 32, .number = number };
        if (str_equal_c(text, names[number]))
            return true;
    }
    return false;
}

/* Its address is aligned no better than was asked. */
static bool place_variable(Parser *p, Name *name)
{
    PtxKernel *kernel = p->kernel;
    uint32_t index = kernel->variable_count, offset = 0;
    kernel->shared_bytes += name->size;
    if (index == MAX_VARIABLES || kernel->shared_bytes > MAX_SHARED_BYTES)
        return ptx_refuse(p, "too much shared memory");
    if (index) {
        const Variable *last = &kernel->variables[index - 1];
        offset = (uint32_t)round_up(last->offset + last->size, 16);
    }
    name->first = ((index + 1) << VARIABLE_SHIFT) + name->bits;
    kernel->variables[kernel->variable_count++] = (Variable){ name->first, name->size, offset };
    return true;
}

static bool read_operand(Parser *p, Operand *operand)
{
    *operand = (Operand){ 0 };
    Str text = p->token, stem = text;
    if (text.len && (ascii_is_digit(text.ptr[0]) || text.ptr[0] == '-'))
        return ptx_take_number(p, &operand->value);
    ptx_next(p);
    while (stem.len && ascii_is_digit(stem.ptr[stem.len - 1]))
        stem.len--;
    for (size_t i = p->name_count; i--;) {
        Name *name = &p->names[i];
        Str wanted = name->kind == NAME_REGISTERS ? stem : text;
        uint64_t index = 0;
        if (name->text.len != wanted.len || !str_equal(name->text, wanted))
            continue;
        if (name->kind == NAME_REGISTERS &&
            (!str_parse_u64(str_skip(text, stem.len), &index) || index >= name->size))
            continue;
        if (name->kind == NAME_SHARED && !name->first && !place_variable(p, name))
            return false;
        if (name->kind == NAME_SHARED || name->kind == NAME_PARAMETER)
            operand->value = name->first;
        else
            *operand = (Operand){ .bits = name->bits, .number = name->first + (uint32_t)index };
        return true;
    }
    return find_special(text, operand) || ptx_refuse(p, "'%.*s' is not declared", STR_ARG(text));
}

static bool constant_slot(Parser *p, uint64_t value, uint32_t bits, Slot *slot)
{
    value = bits == 1 ? (value ? UINT32_MAX : 0) : value & UINT64_MAX >> (64 - bits);
    bool wide = bits == 64;
    KeptConstant *kept =
        &p->kept_constants[((2 * value + wide) * 0x9E3779B97F4A7C15 >> 32) % KEPT_CONSTANTS];
    if (!kept->slot || kept->value != value || kept->wide != wide) {
        *kept = (KeptConstant){ value, wide, (Slot)p->constants.len | AREA_CONSTANT };
        uint64_t *words = (uint64_t *)buffer_extend(&p->constants, register_bytes(bits));
        if (!words)
            return ptx_refuse(p, "out of memory");
        for (size_t i = 0; i < register_bytes(bits) / 8; i++)
            words[i] = wide ? value : value << 32 | value;
    }
    *slot = kept->slot;
    return true;
}

static bool add_input(Parser *p, Statement *s, Operand operand, uint32_t bits)
{
    Slot *slot = &s->instruction.in[s->inputs++];
    *slot = register_slot(operand.number);
    if (!operand.bits)
        return constant_slot(p, operand.value, bits, slot);
    return operand.bits == bits ||
           ptx_refuse(p, "a register of %u bits, where %u are wanted", operand.bits, bits);
}

static bool add_output(Statement *s, uint32_t number)
{
    s->instruction.out[s->outputs++] = register_slot(number);
    return true;
}

static bool read_output(Parser *p, Statement *s, Operand operand, uint32_t bits)
{
    if (operand.bits != bits || operand.number < FIRST_DECLARED_REGISTER)
        return ptx_refuse(p, "the result needs a register of %u bits", bits);
    return add_output(s, operand.number);
}

static bool read_value(Parser *p, Statement *s, char kind, bool is_output)
{
    Detail *d = &s->instruction.detail;
    Operand operand;
    if (is_output && kind != 'w' && ptx_accept(p, "_"))
        return add_output(s, UNREAD_REGISTER);
    if (!read_operand(p, &operand))
        return false;
    uint32_t bits = kind == 'p' ? 1 : kind == 'h' ? 16 : kind == 'r' ? 32 : 64;
    if (kind == 'w' || kind == 'W') {
        /* The first of a vector's registers sets the width of the rest. */
        uint8_t *width = is_output ? &d->out_bits : &d->in_bits;
        uint32_t least = MAX(kind == 'w' ? d->bits : d->count, 16u);
        if (!*width)
            *width = (uint8_t)MAX(least, operand.bits);
        bits = *width;
    }
    return is_output ? read_output(p, s, operand, bits) : add_input(p, s, operand, bits);
}

static bool read_address(Parser *p, Statement *s)
{
    Detail *d = &s->instruction.detail;
    Operand base;
    uint64_t offset = 0;
    if (!ptx_expect(p, "[") || !read_operand(p, &base) ||
        (ptx_accept(p, "+") && !ptx_take_number(p, &offset)))
        return false;
    s->instruction.offset = (int32_t)offset;
    if (s->instruction.offset != (int64_t)offset)
        return ptx_refuse(p, "an offset is beyond 32 bits");
    if (d->bits && (d->space == SPACE_SHARED || d->space == SPACE_GENERIC))
        p->kernel->shared_grain =
            MIN(p->kernel->shared_grain, (uint32_t)__builtin_ctz(d->bits / 8));
    d->address_bits = d->space == SPACE_SHARED && base.bits == 32 ? 32 : 64;
    return add_input(p, s, base, d->address_bits) && ptx_expect(p, "]");
}

static bool read_fixed(Parser *p, uint32_t wanted, const char *what)
{
    uint64_t value;
    return ptx_take_number(p, &value) &&
           ((uint32_t)value == wanted || ptx_refuse(p, "only %s is known", what));
}

static bool read_written(Parser *p, Statement *s, char kind, bool is_output)
{
    switch (kind) {
    case '{':
        return ptx_expect(p, "{");
    case '[':
        return read_address(p, s);
    case 'm':
        return read_fixed(p, ALL_LANES, "the mask of all lanes");
    case 'z':
        return read_fixed(p, 0, "barrier 0");
    case 'L':
        s->label = ptx_next(p);
        return true;
    default:
        return read_value(p, s, kind, is_output);
    }
}

static bool read_operands(Parser *p, Statement *s, const char *kinds)
{
    bool is_output = true, after_operand = false, read = true;
    for (; read && *kinds; kinds++) {
        if (*kinds == '=') {
            is_output = false;
        } else if (*kinds == '}') {
            read = ptx_expect(p, "}");
        } else if (*kinds == '|' && ptx_accept(p, "|")) {
            read = read_value(p, s, 'p', true);
        } else if (*kinds == '|' || *kinds == '_') {
            add_output(s, UNREAD_REGISTER);
        } else if (*kinds == 'c') {
            read = is_output ? add_output(s, CARRY_REGISTER)
                             : add_input(p, s, (Operand){ 32, CARRY_REGISTER, 0 }, 32);
        } else if (*kinds == '0') {
            read = add_input(p, s, (Operand){ 0 }, 64);
        } else {
            read = (!after_operand || ptx_expect(p, ",")) && read_written(p, s, *kinds, is_output);
            after_operand = *kinds != '{';
        }
    }
    return read && ptx_expect(p, ";");
}

/* Of a mov, as ptx_find_form wants it. */
static int packing_ahead(const Parser *p)
{
    bool is_output = str_equal(p->token, STR("{")), inside = is_output;
    int count = inside;
    for (size_t at = 0; at < MIN(p->rest.len, (size_t)256); at++) {
        uint8_t c = p->rest.ptr[at];
        if (c == ';' || c == '}')
            break;
        inside |= c == '{';
        count += c == '{' || (inside && c == ',');
    }
    return is_output ? -count : count;
}

static const Form *find_form(Parser *p, Str mnemonic, int packing)
{
    KeptForm *kept = &p->forms[(str_hash(mnemonic) + (uint64_t)packing) % KEPT_FORMS];
    if (mnemonic.len && kept->packing == packing && str_equal(kept->mnemonic, mnemonic))
        return &kept->form;
    *kept = (KeptForm){ .mnemonic = mnemonic, .packing = packing };
    return ptx_find_form(mnemonic, packing, &kept->form) ? &kept->form : NULL;
}

static bool read_guard(Parser *p, Guard *guard)
{
    Operand predicate;
    guard->present = true;
    guard->negated = ptx_accept(p, "!");
    if (!read_operand(p, &predicate))
        return false;
    guard->predicate = register_slot(predicate.number);
    return predicate.bits == 1 || ptx_refuse(p, "a guard must be a predicate");
}

bool ptx_add_statement(Parser *p, const Statement *statement)
{
    buffer_append(&p->statements, str_make(statement, sizeof *statement));
    return !p->statements.overflow || ptx_refuse(p, "out of memory");
}

bool ptx_read_statement(Parser *p)
{
    Statement s = { .instruction.line = p->line };
    if (ptx_accept(p, "@") && !read_guard(p, &s.guard))
        return false;
    Str word = ptx_next(p);
    if (!s.guard.present && ptx_accept(p, ":")) {
        s.label = word;
        return ptx_add_statement(p, &s);
    }
    bool is_mov = str_starts_with(word, STR("mov."));
    int packing = is_mov ? packing_ahead(p) : 0;
    const Form *form = find_form(p, word, packing);
    if (!form || (form->flow == FLOW_BARRIER && s.guard.present))
        return ptx_refuse(p, "unknown instruction '%.*s'", STR_ARG(word));
    s.instruction.run = form->run;
    s.instruction.detail = form->detail;
    s.needs_warp = form->needs_warp;
    s.is_move = is_mov && !packing;
    s.flow = form->flow;
    return read_operands(p, &s, form->operands) && ptx_add_statement(p, &s);
}
