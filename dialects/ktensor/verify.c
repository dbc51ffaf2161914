/* What IRDL cannot say about `ktensor` ops: shapes, packs, regions and the values of attributes.
 * Most checks work out the type that an op must give, and compare. What depends on dynamic sizes is
 * left to the assertions that kopt-import writes. */
#include "ktensor/ktensor.h"

#include <inttypes.h>
#include <stdckdint.h>

typedef struct {
  Context *cx;
  Arena *arena;
  Op op;
  Type source, result; /* of the first operand and the first result, where there is one */
  Ints from, to;       /* their extents */
} Verifier;

#define REJECT(v, ...)                                                                             \
  fail((v)->cx, location_of((v)->op), "'%s' %s", name_of((v)->op), format((v)->arena, __VA_ARGS__))

static const char *text(Verifier *v, Type type) { return type_text(v->arena, type); }

static bool is_integer(Type type) { return mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type); }
static bool is_scalar(Type type) { return is_integer(type) || mlirTypeIsAFloat(type); }

static bool same_shape(Type a, Type b) {
  return is_tensor(a) && is_tensor(b) && SAME(with_element(a, element_of(b)), b);
}

/* DYNAMIC if it is not known, and more than MAX_EXTENT if it is too great. */
static int64_t count_elements(Ints dims) {
  if (ints_find(dims, 0) >= 0)
    return 0;
  int64_t count = 1;
  EACH (dim, dims)
    if (dim != DYNAMIC && (ckd_mul(&count, count, dim) || count > MAX_EXTENT))
      return MAX_EXTENT + 1;
  return ints_find(dims, DYNAMIC) >= 0 ? DYNAMIC : count;
}

const char *past_limits(Arena *arena, Type type) {
  if (!is_tensor(type))
    return nullptr;
  if (rank_of(type) > MAX_RANK)
    return format(arena, "has more than %d axes", MAX_RANK);
  Ints dims = dims_of(arena, type), nonzero = {};
  EACH (dim, dims)
    PUSH(arena, nonzero, max_of(dim, 1));
  return count_elements(nonzero) > MAX_EXTENT ? "has more than 2^48 elements" : nullptr;
}

static bool check_type(Verifier *v, Type type) {
  if (mlirTypeIsATuple(type))
    return true;
  const char *why = past_limits(v->arena, type);
  if (!is_scalar(is_tensor(type) ? element_of(type) : type))
    why = "is neither a number nor a ranked tensor of numbers";
  return !why || REJECT(v, "cannot work on %s, which %s", text(v, type), why);
}

static bool expect(Verifier *v, const char *what, Type actual, Type wanted) {
  return SAME(actual, wanted) ||
         REJECT(v, "needs %s of type %s, not %s", what, text(v, wanted), text(v, actual));
}

static bool expect_shape(Verifier *v, Ints dims) {
  return expect(v, "a result", v->result, tensor_type(dims, element_of(v->source)));
}

/* For an op whose result says what its shape is. */
static bool expect_sizes(Verifier *v, int first) {
  int wanted = 0, given = operand_count(v->op) - first;
  EACH (dim, v->to)
    wanted += dim == DYNAMIC;
  if (given != wanted)
    return REJECT(v, "needs a size for each '?' of its result: %d, not %d", wanted, given);
  return first == 0 || expect_shape(v, v->to);
}

/* Attributes */

enum { ANY_LENGTH = -1 };

static bool read_list(Verifier *v, const char *name, int length, int64_t least, Ints *list) {
  if (!mlirAttributeIsADenseI64Array(attr_of(v->op, name)))
    return REJECT(v, "needs '%s' to be an array<i64: ...>", name);
  *list = ints_of(v->arena, v->op, name);
  if (length != ANY_LENGTH && list->count != length)
    return REJECT(v, "needs '%s' to have length %d, not %d", name, length, list->count);
  EACH (item, *list)
    if (item < least || item > MAX_EXTENT)
      return REJECT(v, "has %" PRId64 " in '%s', which is out of range", item, name);
  return true;
}

static bool check_axis(Verifier *v, int64_t axis, int rank) {
  return (axis >= 0 && axis < rank) ||
         REJECT(v, "names axis %" PRId64 " of a tensor of rank %d", axis, rank);
}

static bool read_axes(Verifier *v, int length, int rank, Ints *axes) {
  if (!read_list(v, "axes", length, -MAX_EXTENT, axes))
    return false;
  EACH (axis, *axes) {
    if (!check_axis(v, axis, rank))
      return false;
    if (ints_find(*axes, axis) != INDEX(axis))
      return REJECT(v, "names axis %" PRId64 " twice", axis);
  }
  return true;
}

static bool read_axis(Verifier *v, int rank, int64_t *axis) {
  Attr attr = attr_of(v->op, "axis");
  if (!mlirAttributeIsAInteger(attr) || !SAME(mlirAttributeGetType(attr), int_type(v->cx, 64)))
    return REJECT(v, "needs 'axis' to be an i64");
  *axis = int_of(v->op, "axis", 0);
  return check_axis(v, *axis, rank);
}

/* `reverse = false` would otherwise reverse. */
static bool check_flag(Verifier *v, const char *name) {
  return !has_attr(v->op, name) || mlirAttributeIsAUnit(attr_of(v->op, name)) ||
         REJECT(v, "takes '%s' without a value", name);
}

/* Packs and regions */

static bool read_pack(Verifier *v, int i, Types *types) {
  Value packed = operand(v->op, i);
  Op cast = producer_if(packed, BUILTIN_CAST);
  bool is_tuple = mlirTypeIsATuple(type_of(packed));
  if (is_tuple && (IS_NULL(cast) || operand_count(cast) < 2 || result_count(cast) != 1))
    return REJECT(v, "needs operand %d to be one value, or a cast of several to a tuple", i);
  *types = types_of(v->arena, unpacked(v->arena, packed));
  EACH (type, *types) {
    if (mlirTypeIsATuple(type))
      return REJECT(v, "cannot take a pack of packs");
    if (!check_type(v, type))
      return false;
  }
  return expect(v, "a pack", type_of(packed), packed_type(v->cx, *types));
}

static bool read_tensor_pack(Verifier *v, int i, const char *what, Types *types) {
  if (!read_pack(v, i, types))
    return false;
  EACH (type, *types)
    if (!same_shape(type, types->at[0]))
      return REJECT(v, "needs its %s to be tensors of one shape", what);
  return true;
}

static bool expect_pack(Verifier *v, Types types) {
  if (!expect(v, "a result", v->result, packed_type(v->cx, types)))
    return false;
  if (types.count == 1)
    return true;
  EACH (user, users_of(v->arena, result(v->op, 0))) {
    Types parts = types_of(v->arena, results_of(v->arena, user));
    if (kind_of(user) != BUILTIN_CAST || operand_count(user) != 1 || parts.count != types.count ||
        !SAME(packed_type(v->cx, parts), v->result))
      return REJECT(v, "gives a pack, which only a cast to its parts may use");
  }
  return true;
}

static bool expect_values(Verifier *v, const char *verb, Values values, Types wanted) {
  bool same = values.count == wanted.count;
  const char *list = "";
  EACH (type, wanted) {
    same = same && SAME(type, type_of(values.at[INDEX(type)]));
    list = format(v->arena, "%s%s%s", list, INDEX(type) ? ", " : "", text(v, type));
  }
  return same || REJECT(v, "needs its region to %s (%s)", verb, list);
}

static bool check_region(Verifier *v, Types arguments, Types yielded) {
  Block body = body_of(v->op, 0);
  if (kind_of(terminator_of(body)) != VECTOR_YIELD)
    return REJECT(v, "needs its region to end with vector.yield");
  EACH_OP (op, body) {
    bool is_plain = kind_of(op) == ARITH_CONSTANT || effect_of(op) == ELEMENTWISE;
    if (effect_of(op) != TERMINATOR && !(is_plain && is_scalar(type_of(result(op, 0)))))
      return REJECT(v, "may hold only arithmetic on scalars, not '%s'", name_of(op));
  }
  return expect_values(v, "take", arguments_of(v->arena, body), arguments) &&
         expect_values(v, "yield", yielded_by(v->arena, body), yielded);
}

/* Movement */

static bool verify_reshape(Verifier *v) {
  int64_t before = count_elements(v->from), after = count_elements(v->to);
  if (before != DYNAMIC && after != DYNAMIC && before != after)
    return REJECT(v, "cannot make %" PRId64 " elements into %" PRId64, before, after);
  return expect_sizes(v, 1);
}

static bool verify_permute(Verifier *v) {
  Ints axes, dims = {};
  if (!read_axes(v, v->from.count, v->from.count, &axes))
    return false;
  EACH (axis, axes)
    PUSH(v->arena, dims, v->from.at[axis]);
  return expect_shape(v, dims);
}

static bool verify_expand(Verifier *v) {
  Ints axes;
  if (!read_axes(v, v->from.count, v->to.count, &axes))
    return false;
  EACH (dim, v->from) {
    int64_t wide = v->to.at[axes.at[INDEX(dim)]];
    if (dim != 1 && dim != DYNAMIC && wide != DYNAMIC && dim != wide)
      return REJECT(v, "cannot expand an extent of %" PRId64 " to %" PRId64, dim, wide);
  }
  return expect_sizes(v, 1);
}

static bool verify_pad(Verifier *v) {
  Ints low, high, dims = {};
  if (!read_list(v, "low", v->from.count, -MAX_EXTENT, &low) ||
      !read_list(v, "high", v->from.count, -MAX_EXTENT, &high) ||
      !expect(v, "a fill", type_of(operand(v->op, 1)), element_of(v->source)))
    return false;
  EACH (dim, v->from) {
    int64_t added = low.at[INDEX(dim)] + high.at[INDEX(dim)];
    if (dim != DYNAMIC && dim + added < 0)
      return REJECT(v, "cuts more than all of axis %d", INDEX(dim));
    PUSH(v->arena, dims, dim == DYNAMIC ? DYNAMIC : dim + added);
  }
  return expect_shape(v, dims);
}

static bool verify_slice(Verifier *v) {
  Ints offsets, strides;
  if (!read_list(v, "offsets", v->from.count, 0, &offsets) ||
      !read_list(v, "strides", v->from.count, -MAX_EXTENT, &strides))
    return false;
  if (v->to.count != v->from.count)
    return REJECT(v, "needs a result of rank %d", v->from.count);
  EACH (dim, v->from) {
    int axis = INDEX(dim);
    if (v->to.at[axis] <= 0)
      continue;
    int64_t first = offsets.at[axis], end = dim == DYNAMIC ? MAX_EXTENT : dim, span;
    if (ckd_mul(&span, v->to.at[axis] - 1, strides.at[axis]) || first >= end || span < -first ||
        span >= end - first)
      return REJECT(v, "leaves its source along axis %d", axis);
  }
  return expect_sizes(v, 1);
}

static bool verify_flip(Verifier *v) {
  Ints axes;
  return read_axes(v, ANY_LENGTH, v->from.count, &axes) && expect_shape(v, v->from);
}

static bool verify_window(Verifier *v) {
  Ints axes, extents, strides, dilations, dims = v->from;
  if (!read_axes(v, ANY_LENGTH, dims.count, &axes) ||
      !read_list(v, "extents", axes.count, 1, &extents) ||
      !read_list(v, "strides", axes.count, 1, &strides) ||
      !read_list(v, "dilations", axes.count, 1, &dilations))
    return false;
  EACH (axis, axes) {
    int i = INDEX(axis);
    int64_t dim = dims.at[axis], span;
    if (ckd_mul(&span, extents.at[i] - 1, dilations.at[i]) || span > MAX_EXTENT)
      return REJECT(v, "has a window of more than 2^48 elements");
    if (dim != DYNAMIC)
      dims.at[axis] = span >= dim ? 0 : (dim - span - 1) / strides.at[i] + 1;
  }
  EXTEND(v->arena, dims, extents);
  return expect_shape(v, dims);
}

static bool verify_concat(Verifier *v) {
  int64_t axis = 0;
  if (!read_axis(v, v->from.count, &axis))
    return false;
  Type second = type_of(operand(v->op, 1));
  Ints dims = v->from;
  int64_t first = dims.at[axis];
  if (rank_of(second) == dims.count)
    dims.at[axis] = mlirShapedTypeGetDimSize(second, axis);
  if (!expect(v, "a second operand", second, tensor_type(dims, element_of(v->source))))
    return false;
  dims.at[axis] = first == DYNAMIC || dims.at[axis] == DYNAMIC ? DYNAMIC : first + dims.at[axis];
  return expect_shape(v, dims);
}

static bool verify_view(Verifier *v) {
  Types arguments = {}, yielded = {};
  while (arguments.count < v->to.count)
    PUSH(v->arena, arguments, index_type(v->cx));
  while (yielded.count < v->from.count)
    PUSH(v->arena, yielded, index_type(v->cx));
  Op end = terminator_of(body_of(v->op, 0));
  bool has_fill = !IS_NULL(end) && operand_count(end) > v->from.count;
  if (has_fill)
    EXTEND(v->arena, yielded, TYPES(int_type(v->cx, 1), element_of(v->source)));
  if (!expect_sizes(v, 1) || !check_region(v, arguments, yielded))
    return false;
  Value fill = has_fill ? operand(end, v->from.count + 1) : NO_VALUE;
  if (has_fill && is_defined_in(fill, v->op) && IS_NULL(constant_of(fill)))
    return REJECT(v, "needs its fill to be a constant, or to be defined outside it");
  return true;
}

/* Computation */

static bool verify_iota(Verifier *v) {
  int64_t axis;
  if (!is_integer(element_of(v->result)))
    return REJECT(v, "needs a result of integers");
  return read_axis(v, v->to.count, &axis) && expect_sizes(v, 0);
}

/* `each` is the type of the tensor that has an element for each index. */
static bool check_indices(Verifier *v, Type each) {
  Types indices;
  if (!read_tensor_pack(v, 1, "indices", &indices))
    return false;
  if (indices.count != v->from.count)
    return REJECT(v, "needs a tensor of indices for each of %d axes, not %d", v->from.count,
                  indices.count);
  EACH (type, indices)
    if (!is_integer(element_of(type)) || !same_shape(type, each))
      return REJECT(v, "needs integer indices with the shape of %s", text(v, each));
  return true;
}

static bool verify_gather(Verifier *v) {
  return check_indices(v, v->result) && expect_shape(v, v->to);
}

static bool verify_scatter(Verifier *v) {
  Type updates = type_of(operand(v->op, 2)), element = element_of(v->source);
  return check_flag(v, "unordered") && check_indices(v, updates) && expect_shape(v, v->from) &&
         check_region(v, TYPES(element, element_of(updates)), TYPES(element));
}

static bool check_identities(Verifier *v, Types terms, Types starts) {
  if (starts.count != terms.count)
    return REJECT(v, "needs an identity for each of %d terms, not %d", terms.count, starts.count);
  EACH (start, unpacked(v->arena, operand(v->op, 1))) {
    if (!expect(v, "an identity", type_of(start), element_of(terms.at[INDEX(start)])))
      return false;
    if (IS_NULL(constant_of(start)))
      return REJECT(v, "needs its identities to be constants");
  }
  return true;
}

/* What reduce and scan share. `dims` is the shape of each result. */
static bool check_states(Verifier *v, Types terms, Ints dims) {
  Types starts, states = {}, results = {};
  bool ordered = has_attr(v->op, "ordered");
  if (!read_pack(v, 1, &starts) || (!ordered && !check_identities(v, terms, starts)))
    return false;
  EACH (start, starts) {
    PUSH(v->arena, states, element_of(start));
    PUSH(v->arena, results, tensor_type(dims, element_of(start)));
    if (ordered && !expect(v, "a starting state", start, LAST(results)))
      return false;
  }
  Types arguments = SLICE(states, 0, states.count);
  EACH (term, terms)
    PUSH(v->arena, arguments, element_of(term));
  return expect_pack(v, results) && check_region(v, arguments, states);
}

static bool verify_reduce(Verifier *v) {
  Types terms;
  Ints axes, kept = {};
  if (!check_flag(v, "ordered") || !read_tensor_pack(v, 0, "terms", &terms) ||
      !read_axes(v, ANY_LENGTH, rank_of(terms.at[0]), &axes))
    return false;
  EACH (dim, dims_of(v->arena, terms.at[0]))
    if (ints_find(axes, INDEX(dim)) < 0)
      PUSH(v->arena, kept, dim);
  return check_states(v, terms, kept);
}

static bool verify_scan(Verifier *v) {
  Types terms;
  int64_t axis;
  if (has_attr(v->op, "ordered"))
    return REJECT(v, "cannot be 'ordered': its region must be associative");
  return check_flag(v, "reverse") && check_flag(v, "exclusive") &&
         read_tensor_pack(v, 0, "terms", &terms) && read_axis(v, rank_of(terms.at[0]), &axis) &&
         check_states(v, terms, dims_of(v->arena, terms.at[0]));
}

static bool verify_topk(Verifier *v) {
  int64_t axis = 0;
  if (!check_flag(v, "smallest") || !read_axis(v, v->from.count, &axis))
    return false;
  if (v->to.count != v->from.count)
    return REJECT(v, "needs a result of rank %d", v->from.count);
  int64_t k = v->to.at[axis], extent = v->from.at[axis];
  if (k == DYNAMIC || (extent != DYNAMIC && k > extent))
    return REJECT(v, "needs a static k that is at most the extent of axis %" PRId64, axis);
  Type indices = type_of(result(v->op, 1));
  if (!is_integer(element_of(indices)) || !same_shape(indices, v->result))
    return REJECT(v, "needs integer indices with the shape of %s", text(v, v->result));
  v->from.at[axis] = k;
  return expect_shape(v, v->from);
}

static bool widens_to(Type from, Type to) {
  if (is_float(from) != is_float(to))
    return false;
  int bits = is_float(to) ? (int)max_of(bits_of(to), 32) : bits_of(to);
  return bits_of(from) <= bits;
}

static bool verify_contract(Verifier *v) {
  Type right_type = type_of(operand(v->op, 1));
  Ints labels, right, kept, extents = v->from, dims = {};
  if (!read_list(v, "left", v->from.count, 0, &labels) ||
      !read_list(v, "right", rank_of(right_type), 0, &right) ||
      !read_list(v, "result", v->to.count, 0, &kept))
    return false;
  if (!widens_to(v->source, v->result) || !widens_to(right_type, v->result))
    return REJECT(v, "cannot widen its operands to %s", text(v, element_of(v->result)));
  EXTEND(v->arena, labels, right);
  EXTEND(v->arena, extents, dims_of(v->arena, right_type));
  /* The first axis with a label gathers what is known of that label's extent. */
  EACH (label, labels) {
    int64_t *known = &extents.at[ints_find(labels, label)], extent = extents.at[INDEX(label)];
    if (*known != DYNAMIC && extent != DYNAMIC && *known != extent)
      return REJECT(v, "gives label %" PRId64 " the extents %" PRId64 " and %" PRId64, label,
                    *known, extent);
    *known = max_of(*known, extent);
  }
  EACH (label, kept) {
    if (ints_find(labels, label) < 0 || ints_find(kept, label) != INDEX(label))
      return REJECT(v, "needs result label %" PRId64 " to be on an operand, and listed once",
                    label);
    PUSH(v->arena, dims, extents.at[ints_find(labels, label)]);
  }
  return expect(v, "a result", v->result, tensor_type(dims, element_of(v->result)));
}

static bool verify_check(Verifier *v) {
  if (!mlirAttributeIsAString(attr_of(v->op, "message")))
    return REJECT(v, "needs 'message' to be a string");
  return expect(v, "a condition", v->source, with_element(v->source, int_type(v->cx, 1)));
}

static bool (*const verifiers[])(Verifier *) = {
    [KTENSOR_CHECK] = verify_check,       [KTENSOR_CONCAT] = verify_concat,
    [KTENSOR_CONTRACT] = verify_contract, [KTENSOR_EXPAND] = verify_expand,
    [KTENSOR_FLIP] = verify_flip,         [KTENSOR_GATHER] = verify_gather,
    [KTENSOR_IOTA] = verify_iota,         [KTENSOR_PAD] = verify_pad,
    [KTENSOR_PERMUTE] = verify_permute,   [KTENSOR_REDUCE] = verify_reduce,
    [KTENSOR_RESHAPE] = verify_reshape,   [KTENSOR_SCAN] = verify_scan,
    [KTENSOR_SCATTER] = verify_scatter,   [KTENSOR_SLICE] = verify_slice,
    [KTENSOR_TOPK] = verify_topk,         [KTENSOR_VIEW] = verify_view,
    [KTENSOR_WINDOW] = verify_window,
};

bool ktensor_verify(Context *cx, Op op) {
  Verifier v = {.cx = cx, .arena = cx->arena, .op = op};
  Values values = operands_of(v.arena, op);
  EXTEND(v.arena, values, results_of(v.arena, op));
  EACH (value, values)
    if (!check_type(&v, type_of(value)))
      return false;
  v.source = type_of(values.at[0]);
  v.result = result_count(op) > 0 ? type_of(result(op, 0)) : v.source;
  v.from = dims_of(v.arena, v.source);
  v.to = dims_of(v.arena, v.result);
  return verifiers[kind_of(op)](&v);
}
