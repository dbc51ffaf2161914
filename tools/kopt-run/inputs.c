/* A call's arguments, from files or drawn at random. */
#include "inputs.h"

#include "kopt/reference.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TYPE_TEXT_BYTES = MOST_AXES * 21 + 32, WIDEST_INDEX = 1000 };

int count_strings(const char *const *list) {
  int count = 0;
  while (list && list[count])
    count++;
  return count;
}

/* What follows "random", or null for a file. */
static const char *random_fields(const char *input) {
  const char *rest = input + strnlen(input, strlen("random"));
  return strncmp(input, "random", strlen("random")) == 0 && (!*rest || *rest == ':') ? rest
                                                                                     : nullptr;
}

/* Takes ":2x3" from the front of `fields`, if it is there. */
static bool take_shape(const char **fields, Shape *shape) {
  if (!**fields || !isdigit((unsigned char)(*fields)[1]) ||
      strspn(*fields + 1, "0123456789x") != strcspn(*fields + 1, ":"))
    return true;
  errno = 0;
  for (shape->rank = 0; shape->rank == 0 || **fields == 'x'; shape->rank++) {
    if (shape->rank == MOST_AXES || !isdigit((unsigned char)*++*fields))
      return false;
    shape->at[shape->rank] = strtoll(*fields, (char **)fields, 10);
  }
  return !errno;
}

static const char *type_text(char *text, int rank, const int64_t *shape, const char *element) {
  char *end = text;
  for (int d = 0; d < rank; d++)
    end += shape[d] == KOPT_DYNAMIC ? sprintf(end, "?x") : sprintf(end, "%" PRId64 "x", shape[d]);
  sprintf(end, "%.16s", element);
  return text;
}

static bool check_shape(const KoptSignature *signature, int i, const char *input,
                        const DLTensor *array) {
  const KoptParameter *parameter = &signature->arguments[i];
  bool fits = array->ndim == parameter->rank;
  for (int d = 0; fits && d < array->ndim; d++)
    fits = parameter->shape[d] == KOPT_DYNAMIC || parameter->shape[d] == array->shape[d];
  char got[TYPE_TEXT_BYTES], wanted[TYPE_TEXT_BYTES];
  return fits ||
         complain("'%s' has the wrong shape: it is %s, and argument %d of @%s is %s", input,
                  type_text(got, array->ndim, array->shape, parameter->element), i, signature->name,
                  type_text(wanted, parameter->rank, parameter->shape, parameter->element));
}

static bool read_array(const char *path, const KoptParameter *parameter, DLTensor *array) {
  KoptBytes file = {};
  bool ok = read_file(path, &file) && npy_parse(path, file, parameter, array);
  kopt_bytes_free(&file);
  return ok;
}

/* Reads a file, or makes room for random values, whose description it leaves in `values`. */
static bool start_argument(const char *input, const KoptParameter *parameter, Defaults defaults,
                           DLTensor *array, const char **values) {
  const char *fields = random_fields(input);
  *values = nullptr;
  if (!fields)
    return read_array(input, parameter, array);
  Shape shape = {.rank = parameter->rank};
  for (int d = 0; d < shape.rank; d++)
    shape.at[d] = parameter->shape[d] == KOPT_DYNAMIC ? defaults.size : parameter->shape[d];
  if (!take_shape(&fields, &shape))
    return complain("'%s' has a malformed shape: write it as in random:4x7", input);
  *values = *fields ? fields + 1 : defaults.values;
  return array_create(array, parameter->dtype, &shape);
}

/* Wide integers are often indices. Below this, they fit any argument's axis but one of extent 1. */
static int64_t index_limit(const DLTensor *arguments, int count) {
  int64_t limit = WIDEST_INDEX;
  for (int i = 0; i < count; i++)
    for (int d = 0; d < arguments[i].ndim; d++)
      if (arguments[i].shape[d] > 1 && arguments[i].shape[d] < limit)
        limit = arguments[i].shape[d];
  return limit;
}

static bool parse_range(const char *text, KoptDistribution *range) {
  const char *dots = strstr(text, "..");
  char low[64], *end_low, *end_high;
  if (!dots || dots == text || !dots[2] ||
      snprintf(low, sizeof low, "%.*s", (int)(dots - text), text) >= (int)sizeof low)
    return false;
  range->low = strtod(low, &end_low);
  range->high = strtod(dots + 2, &end_high);
  return !*end_low && !*end_high && range->low <= range->high && isfinite(range->high - range->low);
}

static bool draw(const char *values, const KoptParameter *parameter, int64_t limit, uint64_t seed,
                 const DLTensor *array) {
  KoptDistribution from = {-1, 1, strcmp(values, "hard") == 0, seed};
  int code = parameter->dtype.code, bits = parameter->dtype.bits;
  if (code == kDLInt || code == kDLUInt || code == KOPT_DL_BOOL) {
    from.low = 0;
    from.high = (double)((bits > 16 ? limit : 1 << bits) - 1);
  }
  if (!from.hard && strcmp(values, "plain") != 0 && !parse_range(values, &from))
    return complain("values are 'plain', 'hard' or a range such as 0..9, not '%s'", values);
  return kopt_fill_random(array, parameter->element, from) ||
         complain("cannot draw random values of type %s", parameter->element);
}

bool make_arguments(const KoptSignature *signature, const char *const *inputs, Defaults defaults,
                    DLTensor *arguments) {
  int count = signature->argument_count;
  if (inputs && count_strings(inputs) != count)
    return complain("@%s takes %d arguments, and --input gives %d", signature->name, count,
                    count_strings(inputs));
  const char *values[count + 1];
  for (int i = 0; i < count; i++) {
    const char *input = inputs ? inputs[i] : "random";
    if (!start_argument(input, &signature->arguments[i], defaults, &arguments[i], &values[i]) ||
        !check_shape(signature, i, input, &arguments[i]))
      return false;
  }
  int64_t limit = index_limit(arguments, count);
  for (int i = 0; i < count; i++)
    if (values[i] && !draw(values[i], &signature->arguments[i], limit,
                           (defaults.seed << 24) + (uint64_t)i, &arguments[i]))
      return false;
  return true;
}
