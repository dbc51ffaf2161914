/* Instructions that NVIDIA's assembler gets wrong are spelled another way. This works on the PTX,
 * since LLVM's optimizer would bring them back from any other spelling in its own IR.
 *
 * As of CUDA 13.0, `neg.s16` and `abs.s16` of -32768 give +32768 to a user that extends the sign,
 * `add.s16x2` loses a constant operand when only half of its result is used, and `neg.s32` is lost
 * when two minima or maxima become one instruction of three operands. */
#include "target/object/codegen.h"
#include "target/source/text.h"

#include <string.h>

/* In a spelling, $N is an operand. */
static const struct {
  const char *opcode, *spelling;
} errata[] = {
    {"neg.s16", "{ .reg .b32 %w; cvt.u32.u16 %w, $1; add.s32 %w, %w, -1; not.b32 %w, %w; "
                "cvt.u16.u32 $0, %w; }"},
    {"neg.s32", "{ .reg .b32 %w; add.s32 %w, $1, -1; not.b32 $0, %w; }"},
    {"abs.s16", "{ .reg .b32 %w; cvt.s32.s16 %w, $1; abs.s32 %w, %w; cvt.u16.u32 $0, %w; }"},
    {"add.s16x2", "{ .reg .b16 %h<4>; mov.b32 {%h0, %h1}, $1; mov.b32 {%h2, %h3}, $2; "
                  "add.s16 %h0, %h0, %h2; add.s16 %h1, %h1, %h3; mov.b32 $0, {%h0, %h1}; }"},
};

/* Word 0 of an instruction is its opcode. */
static MlirStringRef word_of(const char *line, int number) {
  size_t length = 0;
  for (int i = 0; i <= number; i++) {
    line += length + strspn(line + length, " \t,;");
    length = strcspn(line, " \t,;\n");
  }
  return mlirStringRefCreate(line, length);
}

static const char *spelling_of(const char *line) {
  MlirStringRef opcode = word_of(line, 0);
  for (int i = 0; i < COUNT(errata); i++)
    if (mlirStringRefEqual(opcode, mlirStringRefCreateFromCString(errata[i].opcode)))
      return errata[i].spelling;
  return nullptr;
}

static void append_piece(Text *text, MlirStringRef piece) {
  for (size_t i = 0; i < piece.length; i++)
    PUSH(text->arena, text->characters, piece.data[i]);
}

static void respell(Text *text, const char *line, const char *spelling) {
  append_string(text, "\t");
  for (const char *at = spelling; *at; at++)
    append_piece(text, *at == '$' ? word_of(line, *++at - '0' + 1) : mlirStringRefCreate(at, 1));
  append_string(text, "\n");
}

Bytes avoid_errata(Arena *arena, const char *ptx) {
  Text text = {.arena = arena};
  for (const char *line = ptx; *line;) {
    size_t length = strcspn(line, "\n");
    length += line[length] == '\n';
    const char *spelling = spelling_of(line);
    if (spelling)
      respell(&text, line, spelling);
    else
      append_piece(&text, mlirStringRefCreate(line, length));
    line += length;
  }
  return bytes_of_text(&text);
}
