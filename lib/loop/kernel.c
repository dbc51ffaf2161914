/* Kernels of the plan: their reads and sinks, their limits, and the order between them. */
#include "loop/plan.h"

#include <math.h>

enum {
  MAX_SIZE = 2048,
  MAX_PARAMETERS = 64,
  SPARE_BUFFERS = 2,    /* the status word, and the partials of a reduction */
  SPARE_PARAMETERS = 4, /* for sizes */
  SEARCH_LIMIT = 1024,
  CHECK_DEPTH = 4,
};

Kernel *kernel_of(Kernel *kernel) {
  while (kernel->merged_into)
    kernel = kernel->merged_into;
  return kernel;
}

Kernel *new_kernel(Plan *plan, Segment *segment, Exprs index) {
  Kernel *kernel = NEW(plan->arena, Kernel, 1);
  kernel->segment = segment;
  PUSH(plan->arena, kernel->spaces, (Space){.kept = axes_in(plan, index)});
  PUSH(plan->arena, segment->kernels, kernel);
  return kernel;
}

Buffer *new_buffer(Plan *plan, Output holds) {
  Buffer *buffer = NEW(plan->arena, Buffer, 1);
  buffer->value = holds.def->value;
  buffer->element = holds.def->elements.at[holds.number];
  buffer->shape = holds.def->shape;
  return buffer;
}

/* Reads */

Use use_of(Use use) {
  while (use.read->same)
    use.read = use.read->same;
  return use;
}

static bool has_input(const Kernel *kernel, const Def *def) {
  EACH (input, kernel->inputs)
    if (input == def)
      return true;
  return false;
}

Use add_read(Plan *plan, Kernel *kernel, Output output, Exprs index, Expr mask, Demand demand) {
  Def *def = output.def;
  Read *read = NEW(plan->arena, Read, 1);
  kernel = kernel_of(kernel);
  *read = (Read){def, kernel, index, mask, demand, .wanted = UINT64_C(1) << output.number};
  /* A scalar may be an operand of an op on tensors. */
  if (def->shape.count == 0) {
    read->index = (Exprs){};
    read->mask = expr_constant(&plan->algebra, 1);
  }
  if (def->needs_parameter && !has_input(kernel, def))
    PUSH(plan->arena, kernel->inputs, def);
  if (def->kind == DEF_FORMULA)
    read->expr = bind_scalars(plan, kernel, formula_at(plan, output, read->index));
  if (def->kind <= DEF_FORMULA)
    read->answer = READ_COMPUTED;
  else
    PUSH(plan->arena, def->reads, read);
  return (Use){read, output.number};
}

/* One variable for each integer that a kernel reads, so that equal gathers have equal indices. */
static Expr data_variable(Plan *plan, const Read *user, Output output, Exprs index, int64_t low,
                          int64_t high) {
  LIST(const void *) key = {};
  Kernel *kernel = kernel_of(user->kernel);
  PUSH(plan->arena, key, kernel);
  PUSH(plan->arena, key, output.def->homes + output.number);
  PUSH(plan->arena, key, user->mask);
  EXTEND(plan->arena, key, index);
  Expr *known = (Expr *)map_slot(&plan->data, (const void *)key.at, sizeof(void *) * key.count);
  if (*known)
    return *known;
  Demand demand = user->demand;
  demand.is_awaited = true;
  Use data = add_read(plan, kernel, output, index, user->mask, demand);
  return *known = new_data_variable(plan, data, low, high);
}

/* Scalars that the host does not have become variables that the kernel computes. */
Expr bind_scalars(Plan *plan, Kernel *kernel, Expr expr) {
  Exprs from = {}, to = {};
  Read user = {.kernel = kernel, .mask = expr_constant(&plan->algebra, 1), .demand.visits = 1};
  EACH (variable, expr->variables) {
    Output scalar = variable->name ? output_of(plan, variable_value(variable)) : (Output){};
    if (variable->name && !scalar.def)
      fail(plan->cx, mlirValueGetLocation(variable_value(variable)),
           "a view needs its index to be index arithmetic");
    if (!scalar.def || scalar.def->kind == DEF_HOST)
      continue;
    PUSH(plan->arena, from, variable);
    PUSH(plan->arena, to,
         data_variable(plan, &user, scalar, (Exprs){}, variable->low, variable->high));
  }
  return from.count > 0 ? expr_replace(expr, from, to) : expr;
}

/* An integer element, for use in an index. */
Expr index_from(Plan *plan, const Read *user, Output output, Exprs index) {
  Expr formula = formula_at(plan, output, index);
  if (formula)
    return bind_scalars(plan, user->kernel, formula);
  int bits = bits_of(output.def->elements.at[output.number]);
  int64_t limit = bits < 62 ? INT64_C(1) << (bits - 1) : UNBOUNDED;
  return data_variable(plan, user, output, index, -limit, limit);
}

/* Whether each kernel that loads from it loads all of it, as far as their sizes tell. */
bool is_swept(Plan *plan, const Buffer *buffer) {
  double points = 0, kernels = 0;
  int visit = ++plan->visits;
  EACH (read, buffer->loads) {
    if (holds_data(plan, all_current(plan, read->index)))
      return false;
    points += fmin(points_of(axes_of_read(plan, read)), points_in(buffer->shape));
    kernels += kernel_of(read->kernel)->visit != visit;
    kernel_of(read->kernel)->visit = visit;
  }
  return points >= kernels * points_in(buffer->shape);
}

/* Sinks */

Sink *add_sink(Plan *plan, Kernel *kernel, Sink sink) {
  Sink *kept = NEW(plan->arena, Sink, 1);
  *kept = sink;
  PUSH(plan->arena, kernel_of(kernel)->sinks, kept);
  if (sink.buffer) {
    sink.buffer->writer = kernel;
    if (!sink.buffer->filler)
      sink.buffer->filler = kernel;
  }
  return kept;
}

/* A kernel that hands `sink` the elements of `output` that lie below `extents`. */
static Kernel *new_root(Plan *plan, Segment *segment, Output output, Exprs extents, Sink sink) {
  if (has_no_elements(extents))
    return nullptr;
  sink.index = new_axes(plan, extents);
  sink.mask = expr_constant(&plan->algebra, 1);
  Kernel *kernel = new_kernel(plan, segment, sink.index);
  Demand demand = {.visits = points_in(extents)};
  if (sink.buffer)
    sink.index = index_in_whole(plan, sink.buffer->part, sink.index);
  PUSH(plan->arena, sink.operands, add_read(plan, kernel, output, sink.index, sink.mask, demand));
  add_sink(plan, kernel, sink);
  return kernel;
}

/* It says yes where it would have to look further back than `depth` ops. */
bool may_vary_along(Plan *plan, const Def *def, int axis, int depth) {
  if (def->kind == DEF_CONSTANT || def->shape.count == 0)
    return false;
  if (def->kind == DEF_VIEW) {
    View view = read_view(&plan->algebra, def->op, point_in(&plan->algebra, def->shape));
    return view_varies_along(view, view.at.at[axis]);
  }
  if (def->kind != DEF_ELEMENTWISE || def->operands.count == 0 || depth == 0)
    return true;
  EACH (operand, def->operands)
    if (may_vary_along(plan, operand.def, axis, depth - 1))
      return true;
  return false;
}

/* Front ends check an index once for each element that it picks. Once is enough. */
void new_check(Plan *plan, Segment *segment, Output condition, Op op, Attr message) {
  Exprs extents = {};
  EACH (extent, condition.def->shape)
    PUSH(plan->arena, extents,
         extent->low > 1 && !may_vary_along(plan, condition.def, INDEX(extent), CHECK_DEPTH)
             ? expr_constant(&plan->algebra, 1)
             : extent);
  new_root(plan, segment, condition, extents, (Sink){SINK_CHECK, op, .message = message});
}

Kernel *new_store(Plan *plan, Segment *segment, Output output, Buffer *buffer, Op op) {
  return new_root(plan, segment, output, buffer->part.count ? buffer->shape : output.def->shape,
                  (Sink){SINK_STORE, op, .buffer = buffer});
}

/* Limits */

static int parameter_limit(const Machine *machine) {
  int64_t limit = MAX_PARAMETERS;
  if (machine->max_buffers > 0)
    limit = min_of(limit, machine->max_buffers - SPARE_BUFFERS);
  if (machine->max_parameter_bytes > 0)
    limit = min_of(limit, machine->max_parameter_bytes / 8 - SPARE_PARAMETERS);
  return (int)limit;
}

static int parameters_for(const Buffer *buffer) {
  const Buffer *owner = buffer->alias ? buffer->alias : buffer;
  return 1 + (owner->strided ? owner->shape.count : 0);
}

static int parameters_to_load(const Def *def) {
  return def->kind == DEF_MEMORY ? parameters_for(def->homes[0]) : def->elements.count;
}

/* Any open read may end as a load, so each counts as a parameter from the start. */
static int parameter_count(const Kernel *kernel) {
  int count = 0;
  EACH (sink, kernel->sinks)
    count += sink->buffer ? parameters_for(sink->buffer) : 0;
  EACH (input, kernel->inputs)
    count += parameters_to_load(input);
  return count;
}

const char *why_full(Plan *plan, const Def *def, const Kernel *kernel) {
  int added = -def->elements.count;
  EACH (operand, def->operands)
    if (operand.def->needs_parameter && !has_input(kernel, operand.def))
      added += parameters_to_load(operand.def);
  bool is_no_worse = added <= 0 || (is_free(def) && def->operands.count == 1);
  if (!is_no_worse && parameter_count(kernel) + added > parameter_limit(plan->cx->machine))
    return "its reader has too many buffers";
  int limit = is_free(def) ? MAX_SIZE : MAX_SIZE / 2;
  return kernel->size >= limit ? "its reader has too many ops" : nullptr;
}

bool has_scan(const Kernel *kernel) {
  EACH (space, kernel->spaces)
    if (space.by && space.by->kind == DEF_SCAN)
      return true;
  return false;
}

bool fit_together(Plan *plan, const Kernel *a, const Kernel *b) {
  return !(has_scan(a) && has_scan(b)) && a->ordered.count + b->ordered.count == 0 &&
         a->size + b->size < MAX_SIZE / 4 &&
         parameter_count(a) + parameter_count(b) <= parameter_limit(plan->cx->machine);
}

/* Order */

void run_after(Plan *plan, Kernel *later, Kernel *earlier) {
  if (earlier && earlier->segment == later->segment)
    PUSH(plan->arena, kernel_of(later)->after, earlier);
}

/* Searches back from `later`, where the walk has made few kernels so far. It says yes when it gives
 * up, which keeps the pass linear. */
bool may_precede(Plan *plan, Kernel *earlier, Kernel *later) {
  Kernel *pending[SEARCH_LIMIT] = {kernel_of(later)};
  int count = 1;
  plan->visits++;
  earlier = kernel_of(earlier);
  for (int next = 0; next < count; next++) {
    EACH (edge, pending[next]->after) {
      Kernel *before = kernel_of(edge);
      if (before == earlier || count == SEARCH_LIMIT)
        return true;
      if (before->visit != plan->visits)
        pending[count++] = before;
      before->visit = plan->visits;
    }
  }
  return false;
}

/* Depth first, so that a temporary is made shortly before its reader runs. */
Kernels running_order(Plan *plan, Segment *segment) {
  int entered = ++plan->visits, done = ++plan->visits;
  Kernels order = {}, pending = {};
  for (int i = segment->kernels.count - 1; i >= 0; i--)
    PUSH(plan->arena, pending, segment->kernels.at[i]);
  while (pending.count > 0) {
    Kernel *kernel = kernel_of(LAST(pending));
    if (kernel->visit < entered) {
      kernel->visit = entered;
      EACH (before, kernel->after)
        if (kernel_of(before)->visit < entered)
          PUSH(plan->arena, pending, before);
      continue;
    }
    pending.count--;
    if (kernel->visit == entered && kernel->sinks.count > 0)
      PUSH(plan->arena, order, kernel);
    kernel->visit = done;
  }
  return order;
}
