# Turns an sm_90 cubin, given as `od -A n -v -t u4` prints it, into C: for each kernel an array
# gpu_code_NAME and a line PROGRAM(NAME, registers, barriers, shared bytes, parameter bytes).
# Fails on whatever would need more of a launch than the code and constant bank 0.

BEGIN {
    PARAMETERS_AT = 528 # 0x210
    STACK_POINTER_AT = 40
    DESCRIPTOR_AT = 520
    SIZES_END = 24 # of the block's and the grid's
    FRAME_SIZE = 17; STACK_SIZE = 18; REGISTERS = 47; PARAMETER_BANK = 10; BARRIERS = 76
    LDC = 386; POPC = 265; CALL_ABSOLUTE = 323; CALL_RELATIVE = 324; ZERO_REGISTER = 255
    harmless = "^[.](shstrtab|strtab|symtab|(rela?[.])?debug_frame|note[.].*|text[.].*|" \
               "nv[.](info.*|compat|callgraph|rel[.]action|shared[.].*|constant0[.].*))$"
}

function refuse(what) {
    if (!said[what]++)
        print source ": " what > "/dev/stderr"
    failed = 1
}

function bits(value, first, count) { return int(value / 2 ^ first) % 2 ^ count }
function u32(at) { return words[int(at / 4)] + 0 }
function u16(at) { return bits(u32(at), at % 4 * 8, 16) }
function u8(at) { return bits(u32(at), at % 4 * 8, 8) }

function text(at,    result) {
    while (u8(at))
        result = result sprintf("%c", u8(at++))
    return result
}

# ELF64: the section headers are 64 bytes each.
function read_sections(    table, names, i, header, name) {
    table = u32(40)
    names = u32(table + 64 * u16(62) + 24)
    section_count = u16(60)
    for (i = 1; i < section_count; i++) {
        header = table + 64 * i
        sections[i] = name = text(names + u32(header))
        start[name] = u32(header + 24)
        size[name] = u32(header + 32)
    }
}

function symbol_name(number) {
    return text(start[".strtab"] + u32(start[".symtab"] + 24 * number))
}

# A record is a format byte, an attribute byte and 16 bits: the datum, or under format 4 the length
# of what follows. In the section that all kernels share, that begins with the kernel's symbol.
function read_attributes(section, kernel,    at, attribute) {
    for (at = start[section]; at < start[section] + size[section]; at += 4) {
        attribute = u8(at + 1)
        if (u8(at) != 4) {
            value[kernel, attribute] = u16(at + 2)
            continue
        }
        if (u16(at + 2) == 8)
            value[kernel ? kernel : symbol_name(u32(at + 4)), attribute] = u32(at + 8)
        at += u16(at + 2)
    }
}

# An instruction is four words. Bits 8:0 are its operation and 11:9 the kinds of its operands, of
# which 3 and 5 have a constant: its offset in bits 53:38, and its bank in 58:54. LDC may add the
# register in 31:24, as when a parameter is indexed.
function check_instruction(kernel, at, parameter_bytes,    operation, kinds, offset) {
    operation = bits(u32(at), 0, 9)
    kinds = bits(u32(at), 9, 3)
    if (operation == CALL_ABSOLUTE || operation == CALL_RELATIVE)
        refuse(kernel " has a call")
    if ((kinds != 3 && kinds != 5) || (operation > POPC && operation != LDC))
        return
    offset = bits(u32(at + 4), 6, 16)
    if (bits(u32(at + 4), 22, 5))
        refuse(kernel " reads a constant bank other than 0")
    else if (operation == LDC && bits(u32(at), 24, 8) != ZERO_REGISTER)
        return
    else if (offset >= SIZES_END && offset != STACK_POINTER_AT && offset != DESCRIPTOR_AT &&
             (offset < PARAMETERS_AT || offset >= PARAMETERS_AT + parameter_bytes))
        refuse(sprintf("%s reads 0x%x of constant bank 0, which no launch sets", kernel, offset))
}

function unpack(kernel,    code, bank, at, w) {
    code = ".text." kernel
    read_attributes(".nv.info." kernel, kernel)
    bank = value[kernel, PARAMETER_BANK]
    if (kernel !~ /^k_[A-Za-z0-9_]+$/)
        refuse(kernel " is no kernel: something is called")
    else if (bits(bank, 0, 16) != PARAMETERS_AT)
        refuse(kernel " has no parameter where sm_90 keeps it")
    else if (!value[kernel, REGISTERS] || !size[code] || size[code] % 16)
        refuse(kernel " has no code or no register count")
    if (value[kernel, FRAME_SIZE] || value[kernel, STACK_SIZE])
        refuse(kernel " has a stack: registers were spilled, or a local array is in memory")

    print "static const uint32_t gpu_code_" kernel "[] = {"
    for (at = start[code]; at < start[code] + size[code]; at += 16) {
        check_instruction(kernel, at, bits(bank, 16, 16))
        w = at / 4
        print words[w] "," words[w + 1] "," words[w + 2] "," words[w + 3] ","
    }
    print "};"
    printf "PROGRAM(%s, %d, %d, %d, %d)\n", kernel, value[kernel, REGISTERS],
           value[kernel, BARRIERS], size[".nv.shared." kernel], bits(bank, 16, 16)
    kernels++
}

{
    for (field = 1; field <= NF; field++)
        words[word_count++] = $field ""
}

END {
    if (text(1) !~ /^ELF/ || u16(18) != 190) {
        refuse("not a cubin")
        exit 1
    }
    read_sections()
    read_attributes(".nv.info", "")
    for (number = 1; number < section_count; number++) {
        name = sections[number]
        if (name ~ /^[.]text[.]/)
            unpack(substr(name, 7))
        else if (name ~ harmless || !size[name])
            continue
        else if (name ~ /^[.]rela?[.]/)
            refuse(name ": the code needs relocation")
        else if (name ~ /^[.]nv[.]constant/)
            refuse(name ": a constant bank, as for static data or a dense switch's jump table")
        else
            refuse(name ": data that nothing would load")
    }
    if (!kernels)
        refuse("no kernel")
    exit failed
}
