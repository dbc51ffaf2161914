/* kopt-fuse: cuts each function into kernels on flat buffers, and leaves host code around them.
 *
 *   %sum = ktensor.reduce %x, axes = [1]           kloop.kernel (%i, %j) {
 *   %wide = ktensor.view %sum, (i, j) -> (i)   ->    %v = kloop.load %x[%i * 64 + %j]
 *   %y = arith.divf %x, %wide                        %sum = kloop.reduce %v, %j
 *   return %y                                        kloop.store (%v / %sum), %y[%i * 64 + %j]
 *                                                  }
 *
 * plan.h describes the parts. */
#include "loop/emit.h"
#include "loop/loop.h"

static bool is_past_fusion(Arena *arena, Op function) {
  EACH (op, collect_all(arena, function))
    if (has_prefix(op, "kloop.") || has_prefix(op, "kvector."))
      return true;
  return false;
}

static void fuse_function(Context *cx, Op function) {
  expand_topk(cx, function);
  pad_channels(cx, function);
  Map empty = {.arena = cx->arena};
  Plan plan = {
      .cx = cx, .arena = cx->arena, .algebra = algebra_in(cx->arena), .function = function};
  plan.outputs = plan.variables = plan.data = plan.boundaries = plan.host_ops = empty;
  if (!read_program(&plan))
    return;
  summarize_defs(&plan);
  answer_reads(&plan);
  if (cx->failed)
    return;
  settle_overwrites(&plan);
  choose_layouts(&plan);
  emit_function(&plan);
  merge_equal_ops(cx, function);
  erase_dead_ops(cx, function);
}

bool pass_fuse(Context *cx, Op module) {
  EACH (function, collect(cx->arena, module, FUNC_FUNC))
    if (!IS_NULL(body_of(function, 0)) && !is_past_fusion(cx->arena, function))
      fuse_function(cx, function);
  return !cx->failed;
}
