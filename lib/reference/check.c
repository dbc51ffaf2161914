/* The public check: evaluate the source, and see that each element of each result is allowed. */
#include "kopt/reference.h"

#include "api/program.h"
#include "reference/evaluator.h"

#include <inttypes.h>
#include <string.h>

enum {
  SHALLOW_PROGRAM = 4, /* worst-case bounds stay useful through this many sums */
  ESTIMATE_MARGIN = 8, /* in units of the nudges' effect */
};

static const char tosa_passes[] =
    "func.func(tosa-optional-decompositions,tosa-infer-shapes,tosa-to-scf,tosa-to-linalg-named,"
    "tosa-to-linalg,tosa-to-arith{include-apply-rescale=true},tosa-to-tensor)";

typedef struct {
  Op function;
  const DLTensor *arguments, *results;
  int argument_count, result_count;
  KoptCheckReport *report;
} Check;

static const void *data_of(const DLTensor *tensor) {
  return (const char *)tensor->data + tensor->byte_offset;
}

static bool check_tensors(Context *cx, Op function, Values values, const DLTensor *tensors,
                          int count) {
  if (count != values.count)
    return fail(cx, location_of(function), "there are %d tensors for %d values", count,
                values.count);
  EACH (type, types_of(cx->arena, values)) {
    const DLTensor *tensor = &tensors[INDEX(type)];
    if (tensor->ndim != rank_of(type) || tensor->ndim > MOST_AXES ||
        (tensor->dtype.bits + 7) / 8 != bytes_of(type))
      return fail(cx, location_of(function), "a tensor is not a %s", type_text(cx->arena, type));
  }
  return true;
}

static Point shape_of_tensor(Evaluator *ev, const DLTensor *tensor) {
  return point_of(ev, NO_OP, (Ints){tensor->shape, tensor->ndim, 0});
}

static Cell *cells_of(Slot *slot) { return slot->grid ? slot->grid->cells : &slot->cell; }
static int64_t count_of(const Slot *slot) { return slot->grid ? slot->grid->count : 1; }

static void bind_argument(Evaluator *ev, Slot *slot, const DLTensor *tensor) {
  if (is_tensor(slot->type))
    new_grid(ev, NO_OP, slot, shape_of_tensor(ev, tensor));
  for (int64_t i = 0; i < count_of(slot); i++)
    cells_of(slot)[i] =
        cell_from_bits(&slot->format, format_load(&slot->format, data_of(tensor), i));
}

static const char *point_text(Arena *arena, const Point *point) {
  const char *text = "";
  for (int d = 0; d < point->rank; d++)
    text = format(arena, "%s%s%" PRId64, text, d ? ", " : "", point->at[d]);
  return text;
}

static const char *cell_text(Arena *arena, const Format *type, Cell cell) {
  if (!type->precision && type->bits == 1)
    return !cell_is_point(cell) ? "either" : cell.least ? "true" : "false";
  if (!type->precision)
    return cell_is_point(cell) ? format(arena, "%" PRId64, cell.least)
                               : format(arena, "%" PRId64 " to %" PRId64, cell.least, cell.most);
  if (cell_is_nan(cell))
    return "NaN";
  int digits = type->bits == 64 ? 17 : 9;
  const char *text = format(arena, "%.*g", digits, cell.low);
  if (cell.least != cell.most)
    text = format(arena, "%s to %.*g", text, digits, cell.high);
  return cell.flags & MAYBE_NAN ? format(arena, "%s or NaN", text) : text;
}

static void count_cell(KoptCheckReport *report, const Format *type, Cell cell) {
  report->elements++;
  if (cell_is_point(cell))
    report->exact++;
  else if (type->precision && cell_is_nan(cell))
    report->nans++;
  else if (!type->precision || !(cell.high - cell.low <= cell_magnitude(cell) / 8) ||
           isinf(cell_magnitude(cell)))
    report->loose++;
}

static bool compare_result(Evaluator *ev, const Check *check, int number, Slot *slot) {
  const DLTensor *tensor = &check->results[number];
  Location at = location_of(terminator_of(body_of(check->function, 0)));
  Point shape = shape_of_tensor(ev, tensor), index = {.rank = shape.rank};
  if (slot->grid &&
      memcmp(shape.at, slot->grid->shape.at, (size_t)shape.rank * sizeof(int64_t)) != 0)
    return fail(ev->cx, at, "result %d has the shape [%s], and should have [%s]", number,
                point_text(ev->arena, &shape), point_text(ev->arena, &slot->grid->shape));
  const Format *type = &slot->format;
  const Cell *cells = cells_of(slot);
  int64_t count = count_of(slot), wrong = 0;
  const char *first = nullptr;
  for (int64_t i = 0; i < count; i++, advance(&index, &shape)) {
    uint64_t bits = format_load(type, data_of(tensor), i);
    count_cell(check->report, type, cells[i]);
    if (!cell_allows(type, cells[i], bits) && !wrong++)
      first = format(ev->arena, "at [%s] it is %s (0x%" PRIx64 "), and should be %s",
                     point_text(ev->arena, &index),
                     cell_text(ev->arena, type, cell_from_bits(type, bits)), bits,
                     cell_text(ev->arena, type, cells[i]));
  }
  bool is_estimate = check->report->bound == KOPT_BOUND_ESTIMATED;
  return !wrong ||
         fail(ev->cx, at, "result %d is wrong in %" PRId64 " of %" PRId64 " elements: %s%s", number,
              wrong, count, first, is_estimate ? ", by an estimated bound" : "");
}

static Routine *entry_of(Evaluator *ev, const Check *check) {
  return routine_of(ev, body_of(check->function, 0));
}

static void run_entry(Evaluator *ev, const Check *check) {
  if (setjmp(ev->exit))
    return;
  Routine *routine = entry_of(ev, check);
  EACH (slot, routine->arguments)
    bind_argument(ev, slot, &check->arguments[INDEX(slot)]);
  routine->is_running = true;
  run_routine(ev, routine);
}

static Evaluator *evaluate(Context *cx, const Check *check, int nudge) {
  Evaluator *ev = NEW(cx->arena, Evaluator, 1);
  *ev = (Evaluator){.cx = cx,
                    .arena = cx->arena,
                    .module = parent_of(check->function),
                    .flushes = !machine_has(cx->machine, HAS_SUBNORMALS),
                    .nudge.sign = nudge,
                    .slots.arena = cx->arena,
                    .routines.arena = cx->arena};
  run_entry(ev, check);
  return ev;
}

static void release(Evaluator *ev) {
  EACH (slot, ev->all_slots)
    release_slot(slot);
}

static bool judge(Evaluator *ev, const Check *check, KoptBound bound) {
  *check->report = (KoptCheckReport){.bound = ev->outcome == UNDECIDED ? KOPT_BOUND_NONE : bound};
  Location at = location_of(IS_NULL(ev->culprit) ? check->function : ev->culprit);
  if (ev->outcome == REFUSED)
    return fail(ev->cx, at, "the reference evaluator cannot run this: %s", ev->reason);
  if (ev->outcome == FAULTED && check->results)
    return fail(ev->cx, at, "the call succeeded, and should have failed here: %s", ev->reason);
  if (ev->outcome != RUNNING)
    return true;
  if (!check->results)
    return fail(ev->cx, at, "the reference evaluator meets no error");
  bool agree = true;
  EACH (slot, entry_of(ev, check)->yields)
    agree &= compare_result(ev, check, INDEX(slot), slot);
  return agree;
}

static double half_distance(Cell a, Cell b) {
  double distance = fabs((a.low + a.high) - (b.low + b.high)) / 4;
  return isfinite(distance) ? distance : 0;
}

/* One element's two values may agree by chance, so each also gets the margin of an average one. */
static void estimate_result(Slot *up, Slot *down) {
  Cell *a = cells_of(up), *b = cells_of(down);
  int64_t count = min_of(count_of(up), count_of(down));
  double squares = 0;
  for (int64_t i = 0; i < count && up->format.precision; i++)
    squares += pow(half_distance(a[i], b[i]), 2);
  for (int64_t i = 0; i < count; i++) {
    Cell both = cell_union(&up->format, a[i], b[i]);
    double moved = fmax(half_distance(a[i], b[i]), sqrt(squares / (double)count));
    a[i] = up->format.precision ? cell_widen(&up->format, both, 0, ESTIMATE_MARGIN * moved) : both;
  }
}

static bool check_by_estimate(Context *cx, const Check *check) {
  Evaluator *up = evaluate(cx, check, 1), *down = evaluate(cx, check, -1);
  bool agree = true;
  if (up->outcome == RUNNING && down->outcome == RUNNING) {
    EACH (slot, entry_of(up, check)->yields)
      estimate_result(slot, entry_of(down, check)->yields.at[INDEX(slot)]);
    agree = judge(up, check, KOPT_BOUND_ESTIMATED);
  }
  release(up);
  release(down);
  return agree;
}

static bool check_function(Context *cx, const Check *check) {
  Op function = check->function;
  Block body = body_of(function, 0);
  if (!check_tensors(cx, function, arguments_of(cx->arena, body), check->arguments,
                     check->argument_count) ||
      (check->results && !check_tensors(cx, function, yielded_by(cx->arena, body), check->results,
                                        check->result_count)))
    return false;
  Evaluator *ev = evaluate(cx, check, 0);
  bool agree = judge(ev, check, KOPT_BOUND_WORST_CASE);
  release(ev);
  bool says_little = 2 * check->report->loose > check->report->elements;
  return agree && says_little && ev->totals > SHALLOW_PROGRAM ? check_by_estimate(cx, check)
                                                              : agree;
}

static Op find_function(Context *cx, Op module, const char *name) {
  EACH (function, collect(cx->arena, module, FUNC_FUNC))
    if (strcmp(string_of(cx->arena, function, "sym_name"), name) == 0 &&
        !IS_NULL(body_of(function, 0)))
      return function;
  fail(cx, location_of(module), "there is no function '%s' to check against", name);
  return NO_OP;
}

static bool has_tosa(KoptProgram *source) {
  Context cx = begin_call(source);
  Op module = module_of(&cx, source);
  bool found = false;
  EACH (op, IS_NULL(module) ? (Ops){} : collect_all(cx.arena, module))
    found |= has_prefix(op, "tosa.");
  end_call(&cx, !IS_NULL(module));
  return found;
}

bool kopt_program_check(KoptProgram *source, const char *function, const DLTensor *arguments,
                        int argument_count, const DLTensor *results, int result_count,
                        KoptCheckReport *report) {
  if (has_tosa(source) && !kopt_program_run_passes(source, tosa_passes))
    return false;
  Context cx = begin_call(source);
  Op module = module_of(&cx, source);
  if (IS_NULL(module) || !choose_machine(&cx, source))
    return end_call(&cx, false);
  Check check = {find_function(&cx, module, function),
                 arguments,
                 results,
                 argument_count,
                 result_count,
                 report};
  return end_call(&cx, !IS_NULL(check.function) && check_function(&cx, &check));
}
