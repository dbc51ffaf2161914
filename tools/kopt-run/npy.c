/* NumPy's .npy format, versions 1 to 3: a magic string, a length, a Python dictionary such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } and the elements. Types that NumPy
 * lacks travel as unsigned integers that hold their bits. */
#include "array.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, LONGEST_WORD = 16, HEADER_ALIGNMENT = 64 };

typedef struct {
  char type[LONGEST_WORD];
  bool has_order, fortran_order, has_shape;
  Shape shape;
} Header;

static bool take(const char **at, const char *token) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, token, strlen(token)) != 0)
    return false;
  *at += strlen(token);
  return true;
}

static bool take_string(const char **at, char word[LONGEST_WORD]) {
  const char *quote = take(at, "'") ? "'" : take(at, "\"") ? "\"" : nullptr;
  size_t length = 0;
  while (quote && isgraph((unsigned char)**at) && **at != *quote && length < LONGEST_WORD - 1)
    word[length++] = *(*at)++;
  word[length] = 0;
  return quote && take(at, quote);
}

static bool take_shape(const char **at, Shape *shape) {
  if (!take(at, "("))
    return false;
  for (shape->rank = 0; !take(at, ")"); shape->rank++) {
    if (shape->rank == MOST_AXES || !isdigit((unsigned char)**at))
      return false;
    errno = 0;
    shape->at[shape->rank] = strtoll(*at, (char **)at, 10);
    take(at, "L"); /* as Python 2 wrote */
    if (errno || (!take(at, ",") && **at != ')'))
      return false;
  }
  return true;
}

static bool take_entry(const char **at, Header *header) {
  char key[LONGEST_WORD];
  if (!take_string(at, key) || !take(at, ":"))
    return false;
  if (strcmp(key, "descr") == 0)
    return take_string(at, header->type);
  if (strcmp(key, "shape") == 0)
    return header->has_shape = take_shape(at, &header->shape);
  header->fortran_order = take(at, "True");
  header->has_order = header->fortran_order || take(at, "False");
  return header->has_order && strcmp(key, "fortran_order") == 0;
}

static bool parse_header(const char *at, Header *header) {
  if (!take(&at, "{"))
    return false;
  while (!take(&at, "}"))
    if (!take_entry(&at, header) || (!take(&at, ",") && *at != '}'))
      return false;
  return take(&at, "") && !*at && *header->type && header->has_order && header->has_shape;
}

/* Reads the header, and leaves the elements in `file`. */
static bool take_header(const char *name, KoptBytes *file, Header *header) {
  const unsigned char *bytes = (const unsigned char *)file->data;
  if (memcmp(bytes, magic, file->size < MAGIC_BYTES ? file->size : MAGIC_BYTES) != 0)
    return complain("'%s' is not a .npy file%s", name,
                    strncmp(file->data, "PK", 2) == 0 ? ": unzip a .npz first" : "");
  int version = file->size > MAGIC_BYTES ? bytes[MAGIC_BYTES] : 1;
  if (version < 1 || version > 3)
    return complain("'%s' has .npy version %d, and only 1 to 3 are known", name, version);
  size_t start = MAGIC_BYTES + 2 + (version == 1 ? 2 : 4), length = 0;
  for (size_t i = start; i <= file->size && i > MAGIC_BYTES + 2; i--)
    length = length << 8 | bytes[i - 1];
  if (start + length > file->size)
    return complain("'%s' is truncated inside its header", name);
  char *text = strndup(file->data + start, length);
  bool ok = text && strlen(text) == length && parse_header(text, header);
  free(text);
  *file = (KoptBytes){file->data + start + length, file->size - start - length};
  return ok || complain("'%s' has a malformed header, or one for a structured type", name);
}

/* Of an integer that fills less than its byte; otherwise 0. */
static int narrow_bits(const KoptParameter *parameter) {
  const char *integer = parameter->element + strspn(parameter->element, "su");
  long bits = *integer == 'i' ? strtol(integer + 1, nullptr, 10) : 0;
  return bits < 8 ? (int)bits : 0;
}

/* The kinds of NumPy type that can hold the parameter, the usual one first. ml_dtypes saves `V`. */
static const char *kinds_of(const KoptParameter *parameter) {
  if (narrow_bits(parameter))
    return narrow_bits(parameter) == 1 ? "bui" : "uiV";
  switch (parameter->dtype.code) {
  case kDLFloat:
    return "f";
  case kDLInt:
    return "iu";
  case kDLUInt:
    return "ui";
  default:
    return "uV";
  }
}

static bool check_type(const char *name, const char *type, const KoptParameter *parameter) {
  const char *kind = type + (strchr("<>|=", *type) != nullptr), *kinds = kinds_of(parameter);
  size_t size = element_bytes(parameter->dtype);
  if (*kind && strchr(kinds, *kind) && kind[1] == (char)('0' + size) && !kind[2])
    return true;
  return complain("'%s' holds '%s' elements, and %s needs '%c%zu'", name, type, parameter->element,
                  *kinds, size);
}

static void swap_bytes(const DLTensor *array) {
  size_t size = element_bytes(array->dtype);
  for (char *at = array->data, *end = at + array_bytes(array); at < end; at += size)
    for (size_t i = 0; i < size / 2; i++) {
      char byte = at[i];
      at[i] = at[size - 1 - i];
      at[size - 1 - i] = byte;
    }
}

/* A narrow integer may come sign-extended. */
static bool narrow(const char *name, const KoptParameter *parameter, const DLTensor *array) {
  int bits = narrow_bits(parameter);
  for (int8_t *at = array->data, *end = at + (bits ? array_bytes(array) : 0); at < end; at++) {
    if (*at >= 1 << bits || *at < -(1 << (bits - 1)))
      return complain("'%s' holds the byte 0x%02x, which is no %s", name, (uint8_t)*at,
                      parameter->element);
    *at &= (int8_t)((1 << bits) - 1);
  }
  return true;
}

bool npy_parse(const char *name, KoptBytes file, const KoptParameter *parameter, DLTensor *array) {
  Header header = {};
  if (!take_header(name, &file, &header) || !check_type(name, header.type, parameter))
    return false;
  size_t bytes;
  if (!size_in_bytes(&header.shape, element_bytes(parameter->dtype), &bytes))
    return complain("'%s' has a shape of more than 2^63 bytes", name);
  if (file.size != bytes)
    return complain("'%s' is %s: its shape needs %zu bytes of elements, and it has %zu", name,
                    file.size < bytes ? "truncated" : "too long", bytes, file.size);
  if (!array_create(array, parameter->dtype, &header.shape))
    return false;
  if (header.fortran_order) {
    int64_t strides[MOST_AXES] = {1};
    for (int d = 1; d < array->ndim; d++)
      strides[d] = strides[d - 1] * array->shape[d - 1];
    array_gather(array, file.data, strides);
  } else {
    memcpy(array->data, file.data, bytes);
  }
  if (*header.type == '>')
    swap_bytes(array);
  return narrow(name, parameter, array);
}

bool npy_write(const char *path, const KoptParameter *parameter, const DLTensor *array) {
  char header[128 + MOST_AXES * 24];
  size_t size = element_bytes(array->dtype);
  int start = MAGIC_BYTES + 4, end = start;
  end += sprintf(header + end, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                 size == 1 ? '|' : '<', *kinds_of(parameter), size);
  for (int d = 0; d < array->ndim; d++)
    end += sprintf(header + end, "%" PRId64 ", ", array->shape[d]);
  end +=
      sprintf(header + end, "), }%*s\n", HEADER_ALIGNMENT - 1 - (end + 4) % HEADER_ALIGNMENT, "");
  memcpy(header, magic, MAGIC_BYTES);
  memcpy(header + MAGIC_BYTES,
         (uint8_t[]){1, 0, (uint8_t)(end - start), (uint8_t)((end - start) >> 8)}, 4);
  KoptBytes file = {.size = (size_t)end + array_bytes(array)};
  if (!(file.data = malloc(file.size)))
    return complain("out of memory for '%s'", path);
  memcpy(mempcpy(file.data, header, (size_t)end), array->data, array_bytes(array));
  bool ok = write_file(path, file);
  free(file.data);
  return ok;
}
