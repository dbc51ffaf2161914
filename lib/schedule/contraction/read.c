/* Reads a kernel as a contraction: finds its sums, their operands, and the ways to merge their
 * dimensions. */
#include "schedule/contraction.h"

#include <math.h>
#include <string.h>

enum { LEAST_DEPTH = 4, MAX_OPERANDS = 8, MAX_SUMS = 4, MAX_RESULT_DIMS = 8, MERGED_DIMS = 3 };

static int64_t alignment_along(const Survey *s, Stream stream, AxisSet axes) {
  Exprs own = variables_of(s->kernel, axes);
  return gcd_of(max_of(buffer_alignment(stream.buffer) / stream.element_bytes, 1),
                expr_with_zeros(stream.offset, own)->multiple);
}

static Walk walk_along(const Survey *s, Stream stream, const Dim *dim) {
  Expr mask = read_expr(s->kernel->algebra, access_of(stream.op).mask);
  Expr slope = expr_slope(stream.offset, dim->innermost);
  bool is_regular = slope && expr_is_constant(slope) && slope->constant >= 0;
  int64_t stride = is_regular ? min_of(slope->constant, IRREGULAR) : IRREGULAR;
  bool is_masked = expr_depends_on_any(mask, variables_of(s->kernel, dim->set));
  return (Walk){stride, stride,
                stride == 1 && !is_masked ? alignment_along(s, stream, dim->set) : 1, is_masked};
}

static Group *group_of(const Survey *s, const Dim *dim) {
  Group *group = NEW(s->kernel->arena, Group, 1);
  *group = (Group){.size = 1, .is_static = true};
  if (dim)
    *group = (Group){dim->axes,
                     dim->set,
                     1,
                     dim->size,
                     expr_is_constant(dim->extent),
                     .is_reduced = dim->reduced,
                     .has_windows = !expr_is_constant(dim->extent) && has_windows(s, dim)};
  group->walks = NEW(s->kernel->arena, Walk, s->streams.count);
  EACH (stream, s->streams)
    group->walks[INDEX(stream)] = dim ? walk_along(s, stream, dim) : (Walk){};
  return group;
}

static bool may_merge(const Survey *s, const Group *outer, const Group *inner) {
  AxisSet both = outer->set | inner->set;
  EACH_OP (op, s->kernel->body) {
    AxisSet used = is_store(op) || is_check(op) ? op_axes(s->kernel, op) : named_axes(op);
    if ((used & both) && !is_subset(both, used))
      return false;
  }
  return inner->is_static && inner->dims < MERGED_DIMS;
}

static const Group *merger_of(const Survey *s, const Group *outer, const Group *inner) {
  Arena *arena = s->kernel->arena;
  Group *group = NEW(arena, Group, 1);
  *group = (Group){{},
                   outer->set | inner->set,
                   outer->dims + inner->dims,
                   outer->size * inner->size,
                   outer->is_static,
                   inner->is_reduced,
                   inner->is_result,
                   .walks = NEW(arena, Walk, s->streams.count)};
  EXTEND(arena, group->axes, outer->axes);
  EXTEND(arena, group->axes, inner->axes);
  for (int i = 0; i < s->streams.count; i++) {
    Walk a = outer->walks[i], b = inner->walks[i];
    bool continues = b.stride < IRREGULAR && a.stride % inner->size == 0 &&
                     a.stride / inner->size == b.stride && a.stride < IRREGULAR;
    bool is_masked = a.is_masked || b.is_masked;
    int64_t alignment = continues && b.stride == 1 && !is_masked
                            ? alignment_along(s, s->streams.at[i], group->set)
                            : 1;
    group->walks[i] =
        (Walk){continues ? b.stride : IRREGULAR, b.first ? b.first : a.first, alignment, is_masked};
  }
  return group;
}

/* Sums */

/* The ops that `roots` need, they included, as far as those have one of `axes`. */
static Ops ops_behind(Kernel *kernel, Values roots, AxisSet axes) {
  Map seen = {.arena = kernel->arena};
  Ops ops = {};
  Values pending = SLICE(roots, 0, roots.count);
  for (int i = 0; i < pending.count; i++) {
    Op op = producer(pending.at[i]);
    if (IS_NULL(op) || !(value_axes(kernel, pending.at[i]) & axes) || map_get(&seen, op.ptr))
      continue;
    map_put(&seen, op.ptr, op.ptr);
    PUSH(kernel->arena, ops, op);
    EXTEND(kernel->arena, pending, operands_of(kernel->arena, op));
  }
  return ops;
}

static void add_operand(Contraction *c, Sum *sum, Op op) {
  Kernel *kernel = c->survey->kernel;
  Value value = result(op, 0);
  Operand made = {
      op,         value_axes(kernel, value),         c->operand_count, -1, bytes_of(type_of(value)),
      .cost = -1, .can_stage = result_count(op) == 1};
  EACH (behind, ops_behind(kernel, VALUES(value), ~(AxisSet)0)) {
    made.can_stage &= !named_axes(behind);
    made.cost += op_axes(kernel, behind) & sum->depth ? op_cost(kernel, behind) : 0;
    EACH (stream, c->survey->streams)
      if (SAME(stream.op, behind) && (stream.axes & sum->depth) &&
          (made.source < 0 || stream.bytes > source_of(c, made).bytes))
        made.source = INDEX(stream);
  }
  if (made.source >= 0) {
    Stream source = source_of(c, made);
    double span = 1;
    EACH (dim, c->survey->dims)
      span += (double)stride_along(source, dim) * (double)(dim->size - 1);
    made.distinct = fmin(span * source.element_bytes / source.bytes, 1);
    PUSH(kernel->arena, sum->operands, made);
    c->operand_count++;
  }
}

static bool is_fused_product(Op op, const Machine *machine) {
  if (kind_of(op) == KVECTOR_DOT)
    return machine->dots[0].accumulates;
  return kind_of(op) == ARITH_MULF && has_fastmath(op, "contract") && machine_has(machine, HAS_FMA);
}

/* Walks back from the terms, through the ops that run at every point. */
static void read_terms(Contraction *c, Sum *sum, Values terms, Map *seen) {
  Kernel *kernel = c->survey->kernel;
  for (int i = 0; i < terms.count; i++) {
    Op op = producer(terms.at[i]);
    AxisSet axes = value_axes(kernel, terms.at[i]);
    if (IS_NULL(op) || !(axes & sum->depth) || !op_cost(kernel, op) || map_get(seen, op.ptr))
      continue;
    map_put(seen, op.ptr, op.ptr);
    c->bytes = (int)max_of(c->bytes, bytes_of(type_of(terms.at[i])));
    bool is_cast_load = operand_count(op) == 1 && is_load(producer(operand(op, 0)));
    if (is_load(op) || is_cast_load || axes != sum->axes) {
      add_operand(c, sum, op);
    } else {
      sum->cost += is_fused_product(op, c->survey->machine) ? 0 : op_cost(kernel, op);
      EXTEND(kernel->arena, terms, operands_of(kernel->arena, op));
    }
  }
}

static bool add_reduction(Contraction *c, Op op, Map *seen) {
  Kernel *kernel = c->survey->kernel;
  Sum made = {.depth = named_axes(op), .axes = op_axes(kernel, op)}, *sum = nullptr;
  for (Sum *other = c->sums.at; other < c->sums.at + c->sums.count; other++) {
    if ((other->depth & made.depth) && other->depth != made.depth)
      return false;
    sum = other->depth == made.depth && other->axes == made.axes ? other : sum;
  }
  if (!sum) {
    PUSH(kernel->arena, c->sums, made);
    sum = &LAST(c->sums);
  }
  Reduction parts = reduction_of(kernel->arena, op);
  EACH_OP (inner, parts.merge)
    sum->cost += effect_of(inner) == ELEMENTWISE;
  sum->states += parts.terms.count;
  read_terms(c, sum, SLICE(parts.terms, 0, parts.terms.count), seen);
  return true;
}

static void find_loops(const Contraction *c, Sum *sum) {
  const Survey *s = c->survey;
  Operand largest = sum->operands.at[0];
  EACH (operand, sum->operands)
    if (source_of(c, operand).bytes * operand.distinct >
        source_of(c, largest).bytes * largest.distinct)
      largest = operand;
  sum->size = 1;
  EACH (dim, s->dims) {
    if (!(dim->set & sum->depth))
      continue;
    const Group *loop = group_of(s, dim);
    sum->size = min_of(sum->size, MAX_EXTENT / loop->size) * loop->size;
    PUSH(s->kernel->arena, sum->loops, loop);
    const Group **at = &LAST(sum->loops);
    for (; at > sum->loops.at && walk_of(at[-1], largest).stride > walk_of(loop, largest).stride;
         at--)
      at[0] = at[-1];
    *at = loop;
  }
  EACH (loop, sum->loops) {
    const Group *longer = !sum->run                      ? loop
                          : may_merge(s, loop, sum->run) ? merger_of(s, loop, sum->run)
                                                         : nullptr;
    if (sum->run && (!longer || walk_of(longer, largest).stride != 1))
      break;
    sum->run = longer;
  }
}

int64_t run_along_depth(const Sum *sum, Operand operand) {
  int64_t run = 1;
  EACH (loop, sum->loops)
    run *=
        walk_of(loop, operand).stride == run && !walk_of(loop, operand).is_masked ? loop->size : 1;
  return run;
}

/* Results */

static bool are_alike(const Contraction *c, const Group *a, const Group *b) {
  EACH (operand, c->sums.at[0].operands)
    if (!(operand.axes & a->set) != !(operand.axes & b->set))
      return false;
  return true;
}

static void find_choices(Contraction *c) {
  const Survey *s = c->survey;
  PUSH(s->kernel->arena, c->choices, group_of(s, nullptr));
  EXTEND(s->kernel->arena, c->choices, c->results);
  AxisSet merged = 0;
  EACH (first, c->results) {
    const Group *group = first;
    EACH (next, first->set & merged ? (Groups){} : c->results)
      if (INDEX(next) > INDEX(first) && are_alike(c, first, next) && may_merge(s, next, group)) {
        group = merger_of(s, next, group);
        merged |= group->set;
        PUSH(s->kernel->arena, c->choices, group);
      }
  }
}

static void find_finish(Contraction *c, AxisSet results) {
  Kernel *kernel = c->survey->kernel;
  EACH_OP (op, kernel->body) {
    if (op_axes(kernel, op) != results)
      continue;
    c->finish_cost += op_cost(kernel, op);
    if (is_reduce(op))
      EACH_OP (inner, body_of(op, 0))
        c->finish_cost++;
  }
  EACH (stream, c->survey->streams)
    if (stream.axes == results)
      PUSH(kernel->arena, c->finishers, INDEX(stream));
}

static bool has_reuse(const Sum *sum) {
  EACH (operand, sum->operands)
    if (operand.axes != sum->axes)
      return sum->operands.count > 1;
  return false;
}

static bool find_sums(Contraction *c) {
  Kernel *kernel = c->survey->kernel;
  Ops reductions = collect(kernel->arena, kernel->op, KLOOP_REDUCE);
  Op main = NO_OP;
  EACH (op, reductions)
    if (IS_NULL(main) ||
        points_over(c->survey, op_axes(kernel, op)) > points_over(c->survey, op_axes(kernel, main)))
      main = op;
  Map seen = {.arena = kernel->arena};
  if (IS_NULL(main) || !add_reduction(c, main, &seen))
    return false;
  AxisSet results = value_axes(kernel, result(main, 0));
  EACH (op, reductions) {
    bool comes_later = named_axes(op) & results;
    if (!is_subset(op_axes(kernel, op) & ~(comes_later ? 0 : named_axes(op)), results) ||
        (!comes_later && !SAME(op, main) && !add_reduction(c, op, &seen)))
      return false;
  }
  c->can_split = reductions.count == c->sums.at[0].states;
  return c->sums.count <= MAX_SUMS && c->operand_count <= MAX_OPERANDS && has_reuse(c->sums.at);
}

/* False for a kernel without reuse, or with more going on than a tiling can describe. */
static bool read_contraction(Survey *s, Contraction *c) {
  *c = (Contraction){s, .bytes = 1, .rank = s->rank};
  if (s->merged.count || !find_sums(c))
    return false;
  AxisSet results = c->sums.at[0].axes & ~c->sums.at[0].depth, depth = 0;
  EACH (sum, c->sums)
    depth |= sum.depth;
  /* So short a sum is a few elementwise ops, which do not pay for a workgroup's staging. */
  if (s->machine->max_threads > 1 &&
      expr_product(s->kernel->algebra, extents_of(s->kernel, depth))->high < LEAST_DEPTH)
    return false;
  EACH (dim, s->dims) {
    bool is_result = is_subset(dim->set, results);
    if (dim->scanned || dim->ordered || (is_result && dim->reduced && dim->revisited) ||
        (!is_result && !is_subset(dim->set, depth)))
      return false;
    c->can_split &= !dim->revisited;
    c->is_revisited |= dim->revisited;
    if (is_result) {
      Group *group = group_of(s, dim);
      group->is_result = true;
      PUSH(s->kernel->arena, c->results, group);
    }
  }
  for (Sum *sum = c->sums.at; sum < c->sums.at + c->sums.count; sum++) {
    if (sum->operands.count)
      find_loops(c, sum);
    if (!sum->run)
      return false;
  }
  if (!c->results.count || c->results.count > MAX_RESULT_DIMS || s->points > (double)MAX_EXTENT)
    return false;
  find_choices(c);
  find_finish(c, results);
  return true;
}

void add_candidate(const Contraction *c, Candidates *list, double time, const void *tiling,
                   size_t bytes) {
  Arena *arena = c->survey->kernel->arena;
  if (isinf(time))
    return;
  Candidate added = {time, memcpy(arena_alloc(arena, bytes), tiling, bytes)};
  PUSH(arena, *list, added);
  Candidate *at = &LAST(*list);
  for (; at > list->at && at[-1].time > time; at--)
    at[0] = at[-1];
  *at = added;
}

void *chosen_candidate(const Contraction *c, Candidates list) {
  return list.at[min_of(c->rank, list.count - 1)].tiling;
}

bool add_digit(const Contraction *c, const Group *group, Level level, int64_t factor) {
  if (!group->set || factor == 1)
    return false;
  PUSH(c->survey->kernel->arena, c->survey->plan.splits,
       (Split){group->axes, level, .factor = factor});
  return true;
}

bool add_open_digit(const Contraction *c, const Group *group, Level level, int64_t steps) {
  return (steps > 1 || !group->is_static) && add_digit(c, group, level, REST);
}

bool plan_contraction(Survey *s) {
  Contraction c;
  if (s->machine->max_threads > 1)
    return read_contraction(s, &c) && plan_contraction_for_threads(&c);
  Survey typical = at_typical_sizes(s);
  if (!read_contraction(&typical, &c) || !plan_contraction_for_cores(&c))
    return false;
  s->plan = typical.plan;
  return true;
}
