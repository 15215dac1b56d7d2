/* Directives: the header, declarations, and the frame of each kernel. */
#include "rt/str.h"
#include "tests/nvidia/ptx/parser.h"

enum { MAX_PARAMETER_BYTES = 4096, MAX_SCOPES = 16 };

struct PtxModule {
    const PtxKernel *first;
};

static bool declare(Parser *p, Name name)
{
    if (!name.text.len || p->name_count == MAX_NAMES)
        return ptx_refuse(p, "a declaration has no name, or is one too many");
    p->names[p->name_count++] = name;
    return true;
}

static bool take_bits(Parser *p, uint32_t *bits)
{
    Str type = ptx_next(p);
    uint64_t width = 0;
    if (type.len < 3 || type.ptr[0] != '.' ||
        str_find_byte(STR("bus"), type.ptr[1]) == STR_NOT_FOUND ||
        !str_parse_u64(str_skip(type, 2), &width) ||
        (width != 8 && width != 16 && width != 32 && width != 64))
        return ptx_refuse(p, "'%.*s' is no integer type", STR_ARG(type));
    *bits = (uint32_t)width;
    return true;
}

static bool take_size(Parser *p, uint32_t most, uint32_t *size)
{
    uint64_t value;
    if (!ptx_take_number(p, &value))
        return false;
    *size = (uint32_t)value;
    return (value >= 1 && value <= most) || ptx_refuse(p, "a size is not from 1 to %u", most);
}

static bool add_registers(Parser *p, size_t count, uint32_t bits)
{
    uint8_t *added = buffer_extend(&p->register_bits, count);
    if (!added)
        return ptx_refuse(p, "too many registers");
    memset(added, (int)bits, count);
    return true;
}

static bool read_registers(Parser *p)
{
    uint32_t bits = 1;
    if (!ptx_accept(p, ".pred") && !take_bits(p, &bits))
        return false;
    if (bits == 8)
        return ptx_refuse(p, "a register of 8 bits");
    do {
        Name name = { ptx_next(p), NAME_REGISTER, (uint32_t)p->register_bits.len, 1, bits };
        if (ptx_accept(p, "<")) {
            name.kind = NAME_REGISTERS;
            if (!take_size(p, MAX_REGISTERS, &name.size) || !ptx_expect(p, ">"))
                return false;
        }
        if (!add_registers(p, name.size, bits) || !declare(p, name))
            return false;
    } while (ptx_accept(p, ","));
    return ptx_expect(p, ";");
}

/* [.align N] .type name[[count]] */
static bool read_storage(Parser *p, NameKind kind, Name *name)
{
    uint32_t alignment = 0, bits = 0, count = 1;
    if ((ptx_accept(p, ".align") && !take_size(p, 1024, &alignment)) || !take_bits(p, &bits))
        return false;
    if (alignment & (alignment - 1))
        return ptx_refuse(p, "an alignment is no power of two");
    Str text = ptx_next(p);
    if (ptx_accept(p, "[") && (!take_size(p, MAX_SHARED_BYTES, &count) || !ptx_expect(p, "]")))
        return false;
    *name = (Name){ text, kind, 0, count * bits / 8, alignment ? alignment : bits / 8 };
    return true;
}

static bool read_shared(Parser *p)
{
    Name name = { 0 };
    return read_storage(p, NAME_SHARED, &name) && declare(p, name) && ptx_expect(p, ";");
}

static bool read_parameters(Parser *p)
{
    if (!ptx_expect(p, "("))
        return false;
    if (ptx_accept(p, ")"))
        return true;
    do {
        Name name = { .bits = 1 };
        if (!ptx_expect(p, ".param") || !read_storage(p, NAME_PARAMETER, &name))
            return false;
        uint32_t offset = (uint32_t)round_up(p->kernel->parameter_bytes, name.bits);
        name.first = PTX_PARAMETERS_AT + offset;
        p->kernel->parameter_bytes = offset + name.size;
        if (p->kernel->parameter_bytes > MAX_PARAMETER_BYTES)
            return ptx_refuse(p, "the parameters are too long");
        if (!declare(p, name))
            return false;
    } while (ptx_accept(p, ","));
    return ptx_expect(p, ")");
}

static bool read_pragma(Parser *p)
{
    return ptx_expect(p, "\"") && ptx_expect(p, "nounroll") && ptx_expect(p, "\"") &&
           ptx_expect(p, ";");
}

/* After its opening brace. */
static bool read_scope(Parser *p, size_t depth)
{
    if (depth == MAX_SCOPES)
        return ptx_refuse(p, "braces are nested too deeply");
    size_t outer_names = p->name_count;
    while (!ptx_accept(p, "}")) {
        bool read = ptx_accept(p, "{")         ? read_scope(p, depth + 1)
                    : ptx_accept(p, ".reg")    ? read_registers(p)
                    : ptx_accept(p, ".shared") ? read_shared(p)
                    : ptx_accept(p, ".pragma") ? read_pragma(p)
                                               : ptx_read_statement(p);
        if (!read)
            return false;
    }
    p->name_count = outer_names;
    return true;
}

static bool read_kernel(Parser *p, PtxModule *module)
{
    Str name = ptx_next(p);
    if (ptx_find(module, name))
        return ptx_refuse(p, "a second kernel is named %.*s", STR_ARG(name));
    PtxKernel *kernel = p->kernel = ARENA_NEW(p->mem, PtxKernel);
    if (!kernel || !str_copy(p->mem, name, &kernel->name))
        return ptx_refuse(p, "out of memory");
    kernel->shared_grain = 3;
    buffer_clear(&p->statements);
    buffer_clear(&p->constants);
    buffer_clear(&p->register_bits);
    memset(p->kept_constants, 0, sizeof p->kept_constants);
    for (size_t i = 0; i < p->name_count; i++)
        p->names[i].first = 0;

    size_t outer_names = p->name_count;
    if (!add_registers(p, UNREAD_REGISTER, 32) || !add_registers(p, 1, 64) || !read_parameters(p) ||
        !ptx_expect(p, "{") || !read_scope(p, 0))
        return false;
    Statement past_the_end = { .instruction.line = p->line, .flow = FLOW_TRAP };
    if (!ptx_add_statement(p, &past_the_end) || !ptx_link(p))
        return false;
    p->name_count = outer_names;
    kernel->next = module->first;
    module->first = kernel;
    return true;
}

/* After ".version", which begins each file. */
static bool read_header(Parser *p)
{
    p->name_count = 0;
    ptx_next(p);
    if (!ptx_expect(p, ".target"))
        return false;
    ptx_next(p);
    return ptx_expect(p, ".address_size") && ptx_expect(p, "64");
}

static bool read_module(Parser *p, PtxModule *module)
{
    for (ptx_next(p); p->token.len;) {
        ptx_accept(p, ".visible");
        bool read = ptx_accept(p, ".version")  ? read_header(p)
                    : ptx_accept(p, ".shared") ? read_shared(p)
                    : ptx_accept(p, ".entry")
                        ? read_kernel(p, module)
                        : ptx_refuse(p, "unknown directive '%.*s'", STR_ARG(p->token));
        if (!read)
            return false;
    }
    return true;
}

bool ptx_load(Arena *mem, Str text, const PtxModule **out, Error *err)
{
    Arena scratch;
    if (!arena_create(&scratch, GIB, err))
        return false;
    Parser *p = ARENA_NEW(&scratch, Parser);
    PtxModule *module = ARENA_NEW(mem, PtxModule);
    bool loaded = (p && module) || fail(err, "ptx: out of memory");
    if (loaded) {
        p->rest = text;
        p->line = 1;
        p->mem = mem;
        p->scratch = &scratch;
        p->err = err;
        p->statements = p->constants = buffer_make(&scratch, SIZE_MAX);
        p->register_bits = buffer_make(&scratch, MAX_REGISTERS);
        loaded = read_module(p, module);
    }
    arena_destroy(&scratch);
    if (loaded)
        *out = module;
    return loaded;
}

const PtxKernel *ptx_find(const PtxModule *module, Str name)
{
    const PtxKernel *kernel = module->first;
    while (kernel && !str_equal(kernel->name, name))
        kernel = kernel->next;
    return kernel;
}
