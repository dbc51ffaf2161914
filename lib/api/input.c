/* Text or bytecode, from memory or from a file, becomes a program's module. */
#include "api/program.h"

#include "dialects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BYTECODE_ALIGNMENT = 64 }; /* of the whole, so that weights inside it are aligned */

enum { LARGE_FILE_BYTES = 1 << 20 };

static bool starts_with(const char *bytes, size_t size, const char *prefix) {
  return size >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static bool is_bytecode(const char *bytes, size_t size) {
  return starts_with(bytes, size, "ML\xefR");
}

/* MLIR's C API cannot be told the name of a text, so its locations get theirs afterwards. */
static Location renamed(Location at, MlirStringRef name) {
  if (!mlirLocationIsAFileLineColRange(at) ||
      !mlirStringRefEqual(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(at)),
                          string_ref("-")))
    return at;
  return mlirLocationFileLineColGet(mlirLocationGetContext(at), name,
                                    (unsigned)mlirLocationFileLineColRangeGetStartLine(at),
                                    (unsigned)mlirLocationFileLineColRangeGetStartColumn(at));
}

static MlirWalkResult rename_locations(Op op, void *data) {
  MlirStringRef name = *(MlirStringRef *)data;
  mlirOperationSetLocation(op, renamed(location_of(op), name));
  for (int region = 0; region < region_count(op); region++) {
    Block block = body_of(op, region);
    for (int i = 0; !IS_NULL(block) && i < argument_count(block); i++)
      mlirBlockArgumentSetLocation(argument(block, i),
                                   renamed(mlirValueGetLocation(argument(block, i)), name));
  }
  return MlirWalkResultAdvance;
}

/* MLIR copies the weights in bytecode unless it has mapped the file itself. It does so, and thus
 * aligns them, if the file is large and its last page has room for a zero. */
static bool is_better_left_in_file(const char *bytes, size_t size) {
  return is_bytecode(bytes, size) && size >= LARGE_FILE_BYTES && size % (size_t)getpagesize();
}

/* `bytes` is aligned, and followed by a zero. With `is_file`, they are those of the file `name`. */
static bool parse(Context *cx, KoptProgram *program, const char *name, const char *bytes,
                  size_t size, bool is_file) {
  bool stays_in_file = is_file && is_better_left_in_file(bytes, size);
  if (starts_with(bytes, size, "\xef\xbb\xbf"))
    bytes += 3, size -= 3;
  replace_module(program, NO_OP);
  if (!is_bytecode(bytes, size) && !check_nesting(cx, name, bytes, size))
    return false;

  mlirContextSetAllowUnregisteredDialects(cx->mlir, program->options.allow_unregistered);
  program->input_name = name;
  MlirModule parsed = stays_in_file
                          ? mlirModuleCreateParseFromFile(cx->mlir, string_ref(name))
                          : mlirModuleCreateParse(cx->mlir, mlirStringRefCreate(bytes, size));
  program->input_name = nullptr;
  if (IS_NULL(parsed))
    return false;

  Op module = mlirModuleGetOperation(parsed);
  MlirStringRef file = string_ref(name);
  mlirOperationWalk(module, rename_locations, &file, MlirWalkPreOrder);
  replace_module(program, module);
  if (verify_dialects(cx, module)) /* the parser has run MLIR's verifier */
    return true;
  replace_module(program, NO_OP);
  return false;
}

static bool parse_copy(Context *cx, KoptProgram *program, const char *name, const char *bytes,
                       size_t size) {
  void *copy = nullptr;
  if (size == SIZE_MAX || posix_memalign(&copy, BYTECODE_ALIGNMENT, size + 1) != 0)
    return fail(cx, nowhere(cx), "out of memory while reading '%s'", name);
  ((char *)memcpy(copy, bytes, size))[size] = 0;
  bool ok = parse(cx, program, name, copy, size, false);
  free(copy);
  return ok;
}

bool kopt_program_parse(KoptProgram *program, const char *name, const void *bytes, size_t size) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  if (!bytes)
    return end_call(&cx, fail(&cx, nowhere(&cx), "the input is NULL"));
  return end_call(&cx, may_change(&cx, program) &&
                           parse_copy(&cx, program, name ? name : "<input>", bytes, size));
}

static bool cannot_read(Context *cx, const char *name) {
  return fail(cx, nowhere(cx), "cannot read '%s': %s", name, strerror(errno));
}

/* The file is mapped over the start of zeroed pages, which end its text without a copy. */
static bool parse_mapped(Context *cx, KoptProgram *program, const char *name, int file,
                         size_t size) {
  char *bytes = mmap(nullptr, size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes == MAP_FAILED)
    return cannot_read(cx, name);
  bool ok = mmap(bytes, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED
                ? parse(cx, program, name, bytes, size, true)
                : cannot_read(cx, name);
  munmap(bytes, size + 1);
  return ok;
}

static bool parse_streamed(Context *cx, KoptProgram *program, const char *name, int file) {
  char *bytes = nullptr, chunk[1 << 14];
  size_t size = 0;
  FILE *all = open_memstream(&bytes, &size);
  if (!all)
    return cannot_read(cx, name);
  ssize_t count;
  while ((count = TEMP_FAILURE_RETRY(read(file, chunk, sizeof chunk))) > 0)
    if (fwrite(chunk, (size_t)count, 1, all) != 1)
      break;
  bool ok = count == 0 || cannot_read(cx, name);
  fclose(all);
  ok = ok && parse_copy(cx, program, name, bytes, size);
  free(bytes);
  return ok;
}

static bool parse_file(Context *cx, KoptProgram *program, const char *path) {
  if (!path)
    return fail(cx, nowhere(cx), "the path is NULL");
  if (strcmp(path, "-") == 0)
    return parse_streamed(cx, program, "<stdin>", STDIN_FILENO);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return cannot_read(cx, path);
  struct stat status;
  bool can_map = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  bool ok = can_map ? parse_mapped(cx, program, path, file, (size_t)status.st_size)
                    : parse_streamed(cx, program, path, file);
  close(file);
  return ok;
}

bool kopt_program_read(KoptProgram *program, const char *path) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  return end_call(&cx, may_change(&cx, program) && parse_file(&cx, program, path));
}
