/* Splits any x86-64 instruction into its fields. Its length follows from the shape of its opcode alone, so vector
 * instructions that are newer than this file are passed over correctly too. */
#include "arch/x86_64.h"
#include "base/cursor.h"
#include "base/vector.h"

/* What follows each opcode, 16 to a row.
 *   .  nothing        m  ModRM             b  8-bit immediate     z  16- or 32-bit immediate   w  16-bit immediate
 *   d  32-bit offset  B  ModRM, then b     Z  ModRM, then z       t  ModRM; b or z if `test`   e  16 bits, then 8
 *   a  address        q  z, or 64 bits     p  a prefix            r  a REX prefix              x  an escape
 *   !  invalid */
static const char SHAPES[] = "mmmmbz!!mmmmbz!x"
                             "mmmmbz!!mmmmbz!!"
                             "mmmmbzp!mmmmbzp!"
                             "mmmmbzp!mmmmbzp!"
                             "rrrrrrrrrrrrrrrr"
                             "................"
                             "!!xmppppzZbB...."
                             "bbbbbbbbbbbbbbbb"
                             "BZ!Bmmmmmmmmmmmm"
                             "..........!....."
                             "aaaa....bz......"
                             "bbbbbbbbqqqqqqqq"
                             "BBw.xxBZe.w..b!."
                             "mmmm!x!.mmmmmmmm"
                             "bbbbbbbbdd!b...."
                             "p.pp..tt......mm"
                             /* After 0x0f. */
                             "mmmm!.....!.!m.B"
                             "mmmmmmmmmmmmmmmm"
                             "mmmm!!!!mmmmmmmm"
                             "......!.x!x!!!!!"
                             "mmmmmmmmmmmmmmmm"
                             "mmmmmmmmmmmmmmmm"
                             "mmmmmmmmmmmmmmmm"
                             "BBBBmmm.mmmmmmmm"
                             "dddddddddddddddd"
                             "mmmmmmmmmmmmmmmm"
                             "...mBm!!...mBmmm"
                             "mmmmmmmmmmBmmmmm"
                             "mmBmBBBm........"
                             "mmmmmmmmmmmmmmmm"
                             "mmmmmmmmmmmmmmmm"
                             "mmmmmmmmmmmmmmmm";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, REX2_B = 0x10, REX2_X = 0x20, REX2_R = 0x40, REX2_MAP = 0x80 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A, MAP_APX, VECTOR = 0x1000 };

static uint8_t dwarf_number(unsigned low_bits, unsigned rex, unsigned fourth_bit, unsigned fifth_bit) {
    static const uint8_t first_eight[] = {PU_RAX, PU_RCX, PU_RDX, PU_RBX, PU_RSP, PU_RBP, PU_RSI, PU_RDI};
    if (rex & fifth_bit)
        return PU_NO_REGISTER;
    return rex & fourth_bit ? (uint8_t)(PU_R8 + low_bits) : first_eight[low_bits];
}

static char vector_shape(unsigned map, uint8_t opcode) {
    if (map == MAP_0F)
        return SHAPES[0x100 | opcode] == 'B' ? 'B' : opcode == 0x77 ? '.' : 'm';
    /* APX repeats the one-byte opcodes here, and adds two shifts with an immediate. */
    if (map == MAP_APX)
        return opcode == 0x24 || opcode == 0x2c ? 'B' : strchr("BZt", SHAPES[opcode]) ? SHAPES[opcode] : 'm';
    return map == MAP_0F3A ? 'B' : 'm';
}

/* VEX and EVEX: the first byte after the escape names the opcode map. */
static char read_vector_opcode(pu_cursor *cursor, uint8_t escape, pu_x86_fields *fields) {
    uint8_t first = pu_cursor_byte(cursor);
    unsigned map = escape == 0xc5 ? MAP_0F : first & 7;
    uint8_t second = escape == 0xc5 ? 0 : pu_cursor_byte(cursor);
    if (escape == 0x62)
        pu_cursor_byte(cursor);
    uint8_t opcode = pu_cursor_byte(cursor);
    fields->opcode = (uint16_t)(VECTOR | map << 8 | opcode);
    fields->narrow = map == MAP_APX && (second & 0x83) == 1;
    return vector_shape(map, opcode);
}

static char read_escaped_opcode(pu_cursor *cursor, uint8_t escape, unsigned *rex, pu_x86_fields *fields) {
    if (escape != 0x0f && escape != 0xd5)
        return read_vector_opcode(cursor, escape, fields);
    if (escape == 0xd5)
        *rex = pu_cursor_byte(cursor);
    fields->opcode = (escape == 0x0f || *rex & REX2_MAP ? 0x100 : 0) | pu_cursor_byte(cursor);
    if (fields->opcode != 0x138 && fields->opcode != 0x13a)
        return SHAPES[fields->opcode];
    bool has_immediate = fields->opcode == 0x13a;
    fields->opcode = (uint16_t)((has_immediate ? MAP_0F3A : MAP_0F38) << 8 | pu_cursor_byte(cursor));
    return has_immediate ? 'B' : 'm';
}

static void read_operands(pu_cursor *cursor, unsigned rex, pu_x86_fields *fields) {
    uint8_t modrm = pu_cursor_byte(cursor);
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool indexed = false;
    fields->extension = modrm >> 3 & 7;
    fields->reg = dwarf_number(fields->extension, rex, REX_R, REX2_R);
    fields->in_memory = mode != 3;
    if (fields->in_memory && base == 4) {
        uint8_t sib = pu_cursor_byte(cursor);
        base = sib & 7;
        indexed = (sib >> 3 & 7) != 4 || rex & (REX_X | REX2_X);
    }
    bool baseless = mode == 0 && base == 5;
    fields->base = indexed || baseless ? PU_NO_REGISTER : dwarf_number(base, rex, REX_B, REX2_B);
    if (mode == 1)
        fields->displacement = (int32_t)pu_cursor_signed(cursor, 1);
    else if (mode == 2 || baseless)
        fields->displacement = (int32_t)pu_cursor_signed(cursor, 4);
}

static size_t immediate_size(char shape, const pu_x86_fields *fields) {
    size_t z = fields->narrow && !fields->wide ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'd': return 4;
    case 'a': return 8;
    case 'z':
    case 'Z': return z;
    case 'q': return fields->wide ? 8 : z;
    case 't': return fields->extension > 1 ? 0 : fields->opcode & 1 ? z : 1;
    default: return 0;
    }
}

bool pu_x86_split(const uint8_t *code, size_t size, pu_x86_fields *fields) {
    pu_cursor cursor = pu_cursor_over(code, PU_MIN(size, PU_MAX_INSTRUCTION_BYTES));
    *fields = (pu_x86_fields){.base = PU_NO_REGISTER};
    unsigned rex = 0;
    uint8_t byte;
    char shape;
    while ((shape = SHAPES[byte = pu_cursor_byte(&cursor)]) == 'p' || shape == 'r') {
        fields->narrow |= byte == 0x66;
        rex = shape == 'r' ? byte & 0xf : 0;
    }
    fields->opcode = byte;
    if (shape == 'x')
        shape = read_escaped_opcode(&cursor, byte, &rex, fields);
    fields->wide = rex & REX_W;
    if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't')
        read_operands(&cursor, rex, fields);
    else
        fields->reg = dwarf_number(fields->opcode & 7, rex, REX_B, REX2_B);
    size_t immediate = immediate_size(shape, fields);
    if (immediate)
        fields->immediate = pu_cursor_signed(&cursor, immediate);
    fields->length = (uint8_t)(cursor.at - code);
    return !cursor.failed && shape != '!';
}
