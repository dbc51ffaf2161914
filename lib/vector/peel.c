/* kopt-peel: where masks cost time, tiles that they do not cut get a copy of the code without them.
 *
 *   scf.for %j {                            scf.for %j {
 *     load %a[8 * %j + %v]                    scf.if 8 * %j + 7 < %n { load %a[8 * %j + %v] }
 *       if 8 * %j + %v < %n }                 else { load %a[8 * %j + %v] if 8 * %j + %v < %n } }
 *
 * On a CPU, offsets that are clamped lose their clamps there too, and so load whole vectors.
 *
 * A condition is tested in the outermost block that knows its loop counters. If only the lesser
 * loops of that block have it, just those are copied. The masked copy is not peeled again, so code
 * grows with the depth of the nest and not with its power. */
#include "machine/machine.h"
#include "vector/narrow.h"

enum { DEEPEST_CLAMP = 12, SHORTEST_ROW = 32, LONGEST_ROW = 4096 };
enum { LARGE_SELECT = 16 }; /* elements of one thread */

/* A minimum or a maximum in an offset, which holds the ends of a vector back. */
typedef struct {
  Expr clamp, inside, is_inside;
} Clamp;
typedef LIST(Clamp) Clamps;

typedef struct {
  Exprs conditions;
  Clamps clamps;
} Edges;

static void add_clamps(Kernel *kernel, Expr offset, Clamps *clamps) {
  Exprs lanes = variables_of(kernel, axes_at(kernel, VECTOR));
  if (offset->depth > DEEPEST_CLAMP || !expr_depends_on_any(offset, lanes))
    return;
  EACH (term, offset->terms)
    add_clamps(kernel, term.of, clamps);
  if (offset->kind != EXPR_MIN && offset->kind != EXPR_MAX)
    return;
  Exprs from = {}, to = {};
  EACH (inner, *clamps) {
    PUSH(kernel->arena, from, inner.clamp);
    PUSH(kernel->arena, to, inner.inside);
  }
  if (exprs_find(from, offset) >= 0)
    return;
  Expr a = expr_replace(offset->terms.at[0].of, from, to),
       b = expr_replace(offset->terms.at[1].of, from, to);
  Expr lead = offset->kind == EXPR_MAX ? expr_sub(a, b) : expr_sub(b, a);
  /* Where both sides move, as in a reflection, the one that wins more often is inside. */
  bool is_first =
      !expr_depends_on_any(b, lanes) || (expr_depends_on_any(a, lanes) && lead->high > -lead->low);
  PUSH(kernel->arena, *clamps,
       (Clamp){offset, is_first ? a : b, expr_nonnegative(is_first ? lead : expr_times(lead, -1))});
}

static void add_conditions(Kernel *kernel, Expr mask, Exprs *conditions) {
  EACH (condition, expr_conjuncts(mask))
    if (condition->kind == EXPR_NONNEGATIVE && exprs_find(*conditions, condition) < 0)
      PUSH(kernel->arena, *conditions, condition);
}

/* A CPU looks at a load's mask once, before a sum that walks a short row under it. */
static bool masks_a_row(Kernel *kernel, Op op) {
  Op loop = parent_of(op);
  if (kernel->cx->machine->max_threads > 1 || !is_load(op) || kind_of(loop) != SCF_FOR ||
      !result_count(loop) || is_defined_in(access_of(op).mask, loop))
    return false;
  Access access = access_of(op);
  Expr step = read_expr(kernel->algebra, argument(body_of(loop, 0), 0));
  Expr slope = expr_slope(read_expr(kernel->algebra, access.offset), step);
  return slope && expr_is(slope, 1) && step->high >= SHORTEST_ROW - 1 && step->high < LONGEST_ROW &&
         !expr_depends_on_any(read_expr(kernel->algebra, access.mask),
                              variables_of(kernel, axes_at(kernel, VECTOR)));
}

/* Where each lane is loaded alone anyway, a clamp costs less than a branch. */
static void find_edges(Kernel *kernel, Op op, Edges *edges) {
  Value mask = is_load(op) || is_store(op) ? access_of(op).mask
               : kind_of(op) == KVECTOR_BROADCAST || kind_of(op) == ARITH_SELECT ? operand(op, 0)
                                                                                 : NO_VALUE;
  if (kind_of(op) == SCF_FOR) {
    EACH_OP (inner, body_of(op, 0))
      find_edges(kernel, inner, edges);
  } else if (!IS_NULL(mask) && is_bool(type_of(mask)) && !is_tensor(type_of(mask)) &&
             !masks_a_row(kernel, op)) {
    add_conditions(kernel, read_expr(kernel->algebra, mask), &edges->conditions);
  }
  if (is_load(op) && !machine_has(kernel->cx->machine, HAS_PREDICATION))
    add_clamps(kernel, read_expr(kernel->algebra, access_of(op).offset), &edges->clamps);
}

static bool is_first_known_in(Kernel *kernel, Expr condition, Block block) {
  bool is_new = SAME(block, kernel->body);
  EACH (variable, condition->variables) {
    Block home = block_of(variable_value(variable));
    if (!is_within(block, home))
      return false;
    is_new |= SAME(home, block);
  }
  return is_new && is_free_of_data(kernel, condition);
}

/* The digits over which a test must hold. Threads that need not meet may each go their own way. */
static AxisSet digits_that_agree(Kernel *kernel, Block block) {
  AxisSet own = axes_at(kernel, REGISTER) | axes_at(kernel, VECTOR);
  EACH_OP (op, block) {
    bool works_alone = effect_of(op) == ELEMENTWISE || !has_prefix(op, "kvector.") || is_load(op) ||
                       is_store(op) || is_check(op) || kind_of(op) == KVECTOR_BROADCAST ||
                       kind_of(op) == KVECTOR_INDEX ||
                       (is_reduce(op) && is_subset(named_axes(op), own));
    if (!works_alone ||
        (kind_of(op) == SCF_FOR && digits_that_agree(kernel, body_of(op, 0)) != own))
      return tile_axes(kernel);
  }
  return own;
}

typedef struct {
  Exprs conditions;
  Clamps clamps;
  Expr test; /* that they all hold, throughout the tile */
} Interior;

static Interior interior_of(Kernel *kernel, Block block) {
  Interior interior = {.test = expr_constant(kernel->algebra, 1)};
  bool predicates = machine_has(kernel->cx->machine, HAS_PREDICATION);
  Edges edges = {};
  EACH_OP (op, block)
    find_edges(kernel, op, &edges);
  EACH (clamp, edges.clamps)
    add_conditions(kernel, clamp.is_inside, &edges.conditions);
  Exprs all = edges.conditions;
  /* Beside products, lanes may exchange what they load and store. */
  bool exchanges =
      all.count && predicates && collect(kernel->arena, kernel->op, KVECTOR_COOP_MMA).count;
  Exprs across = variables_of(kernel, digits_that_agree(kernel, block) |
                                          (exchanges ? axes_at(kernel, LANE) : 0));
  EACH (condition, all) {
    /* One whose opposite is wanted too, as in a concatenation, has no side that is the usual one.
     */
    if (!is_first_known_in(kernel, condition, block) || exprs_find(all, expr_not(condition)) >= 0 ||
        (predicates &&
         !expr_depends_on_any(condition, variables_of(kernel, axes_at(kernel, VECTOR)))))
      continue;
    Expr least = expr_least(condition->terms.at[0].of, across);
    Expr test = least ? expr_and(interior.test, expr_nonnegative(least)) : nullptr;
    if (!test || expr_is(test, 0))
      continue;
    interior.test = test;
    PUSH(kernel->arena, interior.conditions, condition);
  }
  /* An outer clamp's condition takes the inner ones to be gone. A condition may be known before the
   * loop whose counter the clamp holds, and nothing can be put in its place there. */
  EACH (clamp, edges.clamps) {
    bool holds =
        expr_is(clamp.is_inside, 1) || exprs_find(interior.conditions, clamp.is_inside) >= 0;
    EACH (variable, clamp.clamp->variables)
      holds &= is_within(block, block_of(variable_value(variable)));
    if (!holds || !is_free_of_data(kernel, clamp.clamp))
      break;
    PUSH(kernel->arena, interior.clamps, clamp);
  }
  return interior;
}

static Values peel_block(Kernel *kernel, Copier *copier, Builder *b, Block block, bool peels);

static void copy_loop(Kernel *kernel, Copier *copier, Builder *b, Op op, bool peels) {
  b->location = location_of(op);
  Values operands = copies_of(copier, b, operands_of(b->arena, op));
  Op loop;
  Builder inside = build_for(b, operands.at[0], operands.at[1], operands.at[2],
                             SLICE(operands, 3, operands.count - 3), &loop);
  Copier inner = nested_copier(copier, (Exprs){});
  bind_values(&inner, arguments_of(b->arena, body_of(op, 0)), arguments_of(b->arena, inside.block));
  yield(&inside, peel_block(kernel, &inner, &inside, body_of(op, 0), peels));
  bind_values(copier, results_of(b->arena, op), results_of(b->arena, loop));
}

static void copy_any(Kernel *kernel, Copier *copier, Builder *b, Op op, bool peels) {
  if (kind_of(op) == SCF_FOR)
    copy_loop(kernel, copier, b, op, peels);
  else if (effect_of(op) != TERMINATOR && kind_of(op) != KVECTOR_LOCAL)
    copy_op(copier, b, op);
}

/* Both copies of `ops`, which give `values`. */
static Values peel_ops(Kernel *kernel, Copier *copier, Builder *b, Interior interior, Ops ops,
                       Values values) {
  Builder inner, edge;
  Value test = write_condition(copier->writer, b, copy_expr(copier, interior.test));
  Op branch = build_if(b, test, types_of(b->arena, values), &inner, &edge);
  Copier unmasked = nested_copier(copier, (Exprs){}), masked = nested_copier(copier, (Exprs){});
  EACH (condition, interior.conditions)
    bind_expr(&unmasked, condition, expr_constant(kernel->algebra, 1));
  EACH (clamp, interior.clamps)
    bind_expr(&unmasked, clamp.clamp, copy_expr(&unmasked, clamp.inside));
  EACH (op, ops)
    copy_any(kernel, &unmasked, &inner, op, true);
  yield(&inner, copies_of(&unmasked, &inner, values));
  EACH (op, ops)
    copy_any(kernel, &masked, &edge, op, false);
  yield(&edge, copies_of(&masked, &edge, values));
  return results_of(b->arena, branch);
}

static bool meets_edge(Kernel *kernel, Interior interior, Op op) {
  Edges edges = {};
  find_edges(kernel, op, &edges);
  EACH (condition, edges.conditions)
    if (exprs_find(interior.conditions, condition) >= 0)
      return true;
  return edges.clamps.count && interior.clamps.count;
}

/* Where only loops meet the edge, and they are the smaller part, the rest is not copied. */
static bool peels_loops_apart(Kernel *kernel, Interior interior, Ops ops) {
  int balance = 0;
  EACH (op, ops) {
    bool meets = meets_edge(kernel, interior, op);
    if (kind_of(op) == SCF_FOR)
      balance += (meets ? -1 : 1) * collect_all(kernel->arena, op).count;
    else if (meets)
      return false;
  }
  return balance > 0;
}

static Values peel_block(Kernel *kernel, Copier *copier, Builder *b, Block block, bool peels) {
  Interior interior = peels ? interior_of(kernel, block) : (Interior){};
  Ops ops = {};
  EACH_OP (op, block)
    PUSH(b->arena, ops, op);
  if (interior.conditions.count && !peels_loops_apart(kernel, interior, ops))
    return peel_ops(kernel, copier, b, interior, ops, yielded_by(b->arena, block));
  EACH (op, ops) {
    Values results = results_of(b->arena, op);
    if (interior.conditions.count && meets_edge(kernel, interior, op))
      bind_values(copier, results,
                  peel_ops(kernel, copier, b, interior, LIST_OF(Ops, Op, op), results));
    else
      copy_any(kernel, copier, b, op, peels);
  }
  return copies_of(copier, b, yielded_by(b->arena, block));
}

static bool has_interior(Kernel *kernel, Block block) {
  EACH_OP (op, block)
    if (kind_of(op) == SCF_FOR && has_interior(kernel, body_of(op, 0)))
      return true;
  return interior_of(kernel, block).conditions.count;
}

/* A select in a loop of matrix products is skipped on its own: their code is too long to copy. */
static void peel_select(Kernel *kernel, Op select) {
  Op spread = producer_if(operand(select, 0), KVECTOR_BROADCAST);
  AxisSet own = axes_at(kernel, REGISTER) | axes_at(kernel, VECTOR);
  if (IS_NULL(spread) || is_tensor(type_of(operand(spread, 0))) ||
      tile_size(kernel, tile_digits(type_of(result(select, 0))) & own) < LARGE_SELECT)
    return;
  Op usual = producer_if(operand(select, 1), KVECTOR_BROADCAST);
  bool is_negated = !IS_NULL(usual) && !IS_NULL(constant_of(operand(usual, 0)));
  Expr mask = read_expr(kernel->algebra, operand(spread, 0)),
       test = expr_constant(mask->algebra, 1);
  Exprs across = variables_of(kernel, own | axes_at(kernel, LANE));
  EACH (condition, expr_conjuncts(is_negated ? expr_not(mask) : mask)) {
    Expr least = condition->kind == EXPR_NONNEGATIVE && is_free_of_data(kernel, condition)
                     ? expr_least(condition->terms.at[0].of, across)
                     : nullptr;
    if (!least)
      return;
    test = expr_and(test, expr_nonnegative(least));
  }
  Builder b = builder_before(kernel->cx, select), inner, edge;
  IndexWriter writer = index_writer(b.arena, b.block);
  Op branch = build_if(&b, write_condition(&writer, &b, test), TYPES(type_of(result(select, 0))),
                       &inner, &edge);
  yield(&inner, VALUES(operand(select, 1 + is_negated)));
  Map values = {.arena = b.arena};
  clone_op(&edge, spread, &values);
  yield(&edge, VALUES(result(clone_op(&edge, select, &values), 0)));
  replace_op(select, VALUES(result(branch, 0)));
}

static bool peel_selects(Kernel *kernel) {
  bool found = false;
  EACH (loop, collect(kernel->arena, kernel->op, SCF_FOR)) {
    if (!collect(kernel->arena, loop, KVECTOR_COOP_MMA).count ||
        !collect(kernel->arena, loop, KVECTOR_SCAN).count)
      continue;
    found = true;
    EACH_OP (op, body_of(loop, 0))
      if (kind_of(op) == ARITH_SELECT)
        peel_select(kernel, op);
  }
  if (found)
    erase_dead_ops(kernel->cx, kernel->op);
  return found;
}

bool pass_peel(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_LOOPS)) {
    Kernel *old = read_kernel(cx, op);
    if (peel_selects(old) || collect(cx->arena, op, SCF_IF).count || !has_interior(old, old->body))
      continue;
    Kernel *kernel = begin_kernel(old, old->axes, FORM_LOOPS, old->threads);
    Copier copier = copier_between(old, kernel);
    Builder b = builder_at_end(cx, kernel->body, location_of(op));
    EACH (local, collect(cx->arena, op, KVECTOR_LOCAL))
      copy_op(&copier, &b, local);
    peel_block(old, &copier, &b, old->body, true);
    finish_kernel(kernel, old);
  }
  return true;
}
