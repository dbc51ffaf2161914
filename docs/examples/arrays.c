/* A tiny array language, lowered through kopt with no IR text:
 *
 *   $ arrays 'exp(x - max(x)) / sum(exp(x - max(x)))' x=1,2,3
 *   0.09003 0.2447 0.6652
 *
 * A value is a number or a list, which are tensors of rank 0 and 1. The parser builds each op as
 * it reads it. It checks no types: kopt does, and its errors point into the expression. */
#include <kopt/compiler.h>

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LENGTH = 256, MAX_VARIABLES = 26 };
static const KoptType scalar = {"f32", KOPT_SCALAR, nullptr}, number = {"f32", 0, nullptr};

typedef struct {
  KoptProgram *program;
  const char *source, *at;
  KoptValue variables[MAX_VARIABLES];
} Parser;

typedef struct {
  alignas(16) float data[MAX_LENGTH];
  int64_t length;
} List;

static void stop(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void point_at(Parser *p, const char *place) {
  kopt_build_location(p->program, "expression", 1, (int)(place - p->source) + 1);
}

static bool take(Parser *p, const char *token) {
  p->at += strspn(p->at, " ");
  bool found = strncmp(p->at, token, strlen(token)) == 0;
  p->at += found ? strlen(token) : 0;
  return found;
}

/* A number beside a list repeats along it. */
static KoptValue stretch(Parser *p, KoptValue x, KoptValue other) {
  KoptType type = kopt_build_type_of(p->program, other);
  if (kopt_build_type_of(p->program, x).rank >= type.rank)
    return x;
  KoptAttribute axes = {"axes", .list = (int64_t[]){0}, .count = 0};
  return kopt_build_op(p->program, &(KoptOp){"ktensor.expand", &x, 1, &type, 1, &axes, 1, 0});
}

static KoptValue reduce(Parser *p, KoptValue list, const char *merge, double identity) {
  KoptValue operands[] = {list, kopt_build_float(p->program, scalar, identity)}, states[2];
  kopt_build_open_region(p->program);
  for (int i = 0; i < 2; i++)
    states[i] = kopt_build_argument(p->program, scalar);
  KoptValue merged = kopt_build_map(p->program, merge, states, 2, nullptr);
  kopt_build_close_region(p->program, &merged, 1);
  KoptAttribute axes = {"axes", .list = (int64_t[]){0}, .count = 1};
  return kopt_build_op(p->program,
                       &(KoptOp){"ktensor.reduce", operands, 2, &number, 1, &axes, 1, 1});
}

static KoptValue expression(Parser *p, int level);

static KoptValue call(Parser *p, const char *name, int length) {
  KoptValue x = expression(p, 0);
  if (!take(p, ")"))
    stop("error: expected ')'");
  point_at(p, name);
  if (strncmp(name, "sum(", 4) == 0)
    return reduce(p, x, "arith.addf", 0);
  if (strncmp(name, "max(", 4) == 0)
    return reduce(p, x, "arith.maximumf", -INFINITY);
  char op[32];
  snprintf(op, sizeof op, "math.%.*s", length, name);
  return length ? kopt_build_map(p->program, op, &x, 1, nullptr) : x;
}

static KoptValue operand(Parser *p) {
  const char *start = p->at += strspn(p->at, " ");
  int letters = (int)strspn(start, "abcdefghijklmnopqrstuvwxyz");
  p->at += letters;
  if (take(p, "("))
    return call(p, start, letters);
  if (letters == 1 && p->variables[*start - 'a'])
    return p->variables[*start - 'a'];
  char *end;
  double value = strtod(start, &end);
  if (end == start)
    stop("error: expected a number, a call or a variable that has a value");
  p->at = end;
  return kopt_build_float(p->program, number, value);
}

static KoptValue expression(Parser *p, int level) {
  static const char *const signs[][2] = {{"+", "-"}, {"*", "/"}};
  static const char *const ops[][2] = {{"arith.addf", "arith.subf"}, {"arith.mulf", "arith.divf"}};
  if (level == 2)
    return operand(p);
  KoptValue x = expression(p, level + 1);
  for (bool first; (first = take(p, signs[level][0])) || take(p, signs[level][1]);) {
    const char *sign = p->at - 1;
    KoptValue y = expression(p, level + 1);
    point_at(p, sign);
    KoptValue operands[] = {stretch(p, x, y), stretch(p, y, x)};
    x = kopt_build_map(p->program, ops[level][!first], operands, 2, nullptr);
  }
  return x;
}

static DLTensor tensor_of(List *list, int rank) {
  return (DLTensor){list->data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, &list->length, nullptr, 0};
}

/* `x=1,2,3` becomes the function's next argument. */
static DLTensor bind(Parser *p, char *text, List *list) {
  if (!islower((unsigned char)text[0]) || text[1] != '=')
    stop("error: expected a variable, as in x=1,2,3");
  for (char *at = text + 1; *at && list->length < MAX_LENGTH;)
    list->data[list->length++] = strtof(at + 1, &at);
  p->variables[*text - 'a'] = kopt_build_argument(p->program, (KoptType){"f32", 1, &list->length});
  return tensor_of(list, 1);
}

static void *allocate_workspace(void *workspace, int, size_t bytes) {
  return *(void **)workspace = aligned_alloc(64, (bytes + 63) / 64 * 64);
}

int main(int count, char **words) {
  if (count < 2 || count - 2 > MAX_VARIABLES)
    stop("usage: arrays EXPRESSION [x=1,2,3 ...]");
  Parser p = {kopt_program_create(), words[1], words[1], {}};
  static List lists[MAX_VARIABLES], answer;
  DLTensor arguments[MAX_VARIABLES];

  kopt_build_function(p.program, "main");
  for (int i = 2; i < count; i++)
    arguments[i - 2] = bind(&p, words[i], &lists[i - 2]);
  KoptValue value = expression(&p, 0);
  if (*p.at)
    stop("error: expected an operator");
  KoptType type = kopt_build_type_of(p.program, value);
  answer.length = type.rank == 1 ? type.shape[0] : 1;
  KoptArtifact *code =
      kopt_build_return(p.program, &value, 1) ? kopt_program_load(p.program) : nullptr;
  if (!code)
    stop(kopt_program_error(p.program));
  kopt_program_destroy(p.program);

  KoptError error;
  void *workspace = nullptr;
  KoptCallOptions options = {.allocate = allocate_workspace, .user = &workspace};
  DLTensor result = tensor_of(&answer, type.rank);
  KoptDevice *cpu = kopt_device_open((DLDevice){kDLCPU, 0}, &error);
  KoptInstance *instance = cpu ? kopt_instance_create(code, cpu, nullptr, &error) : nullptr;
  if (!instance || !kopt_call(instance, 0, arguments, count - 2, &result, 1, &options, &error))
    stop(error.message);
  for (int i = 0; i < answer.length; i++)
    printf("%.4g%c", answer.data[i], i + 1 < answer.length ? ' ' : '\n');

  free(workspace);
  kopt_instance_destroy(instance);
  kopt_device_close(cpu);
  kopt_artifact_unload(code);
}
