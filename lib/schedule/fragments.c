/* The levels `rows` and `columns` stand for the digits in which matrix instructions hold their
 * sums. A subgroup's lanes make a grid, four to a row, and each holds two neighbouring columns in
 * each of two rows:
 *
 *   0:rows=32      ->   0:register=2 0:register=2 0:lane=8
 *   1:columns=64   ->   1:register=8 1:lane=4 1:vector=2
 *
 * The columns of different axes lie on the same lanes, as the two products of an attention need. */
#include "kvector/kvector.h"
#include "schedule/schedule.h"

enum { MOST_SLOTS = 16, MOST_RESIDENTS = 32, MOST_PRODUCTS = 1 << 16 };

bool has_fragments(Schedule schedule) {
  EACH (split, schedule.splits)
    if (split.side)
      return true;
  return false;
}

Splits with_fragments_expanded(Kernel *kernel, Splits splits) {
  int64_t row_lanes = kernel->cx->machine->subgroup_size / COLUMN_LANES;
  Splits expanded = {};
  EACH (split, splits) {
    Split rows[] = {{split.axes, REGISTER, split.factor / max_of(2 * row_lanes, 1), NO_SIDE},
                    {split.axes, REGISTER, 2, NO_SIDE},
                    {split.axes, LANE, row_lanes, ROWS}};
    Split columns[] = {{split.axes, REGISTER, split.factor / FRAGMENT_COLUMNS, NO_SIDE},
                       {split.axes, LANE, COLUMN_LANES, COLUMNS},
                       {split.axes, VECTOR, FRAGMENT_COLUMNS / COLUMN_LANES, NO_SIDE}};
    for (int i = 0; i < (split.side ? 3 : 1); i++)
      PUSH(kernel->arena, expanded,
           !split.side          ? split
           : split.side == ROWS ? rows[i]
                                : columns[i]);
  }
  return expanded;
}

static const char *check_producer(Kernel *kernel, Schedule schedule) {
  const Machine *machine = kernel->cx->machine;
  if (!schedule.producer)
    return schedule.persistent || schedule.teams > 1 ? "persistence and teams need a producer"
                                                     : nullptr;
  if (!schedule.bulk || schedule.ring < 2 || !has_fragments(schedule) || schedule.direct)
    return "a producer needs rows and columns, a ring and bulk copies";
  int64_t threads = factors_at(schedule, SUBGROUP, ~(AxisSet)0) * machine->subgroup_size;
  if (threads % PRODUCER_THREADS || threads > machine->max_threads ||
      threads * max_of(schedule.teams, 1) + PRODUCER_THREADS > machine->max_threads)
    return format(kernel->arena, "a producer needs teams of a multiple of %d threads, %d in all",
                  PRODUCER_THREADS, machine->max_threads - PRODUCER_THREADS);
  /* The roles trade registers, and would wait for ever for ones that the launch did not give. */
  if (schedule.resident > 1)
    return "with a producer, it is `persistent` that says how many workgroups share a core";
  if (schedule.persistent > MOST_RESIDENTS)
    return format(kernel->arena, "a core has at most %d workgroups", MOST_RESIDENTS);
  return nullptr;
}

const char *check_fragments(Kernel *kernel, Schedule schedule) {
  const Machine *machine = kernel->cx->machine;
  if (schedule.ring > MOST_SLOTS)
    return format(kernel->arena, "a ring has at most %d slots", MOST_SLOTS);
  if (schedule.bulk && !machine_has(machine, HAS_BULK_COPY))
    return "the machine has no bulk copies";
  const char *wrong = check_producer(kernel, schedule);
  if (wrong)
    return wrong;
  if (!has_fragments(schedule))
    return schedule.direct ? "only a schedule with rows and columns can be direct" : nullptr;
  if (!machine->matrix_count)
    return "the machine has no matrix instructions";
  EACH (split, schedule.splits) {
    int unit = split.side == ROWS ? 2 * machine->subgroup_size / COLUMN_LANES : FRAGMENT_COLUMNS;
    if (split.side && split.factor % unit)
      return format(kernel->arena, "%s come in multiples of %d", side_name(split.side), unit);
    if (split.level == LANE || split.level == VECTOR || split.level == CLUSTER)
      return format(kernel->arena, "rows and columns leave no room for a %s digit",
                    level_name(split.level));
  }
  EACH_OP (op, kernel->body)
    if (is_scan(op) && factors_at(schedule, REGISTER, named_axes(op)) > 1)
      return "a scan cannot run along rows, columns or their terms";
    else if (factors_at(schedule, REGISTER, op_axes(kernel, op)) / machine->subgroup_size >
             MOST_PRODUCTS)
      return format(kernel->arena, "a thread has more than %d products in a tile", MOST_PRODUCTS);
  if (factors_at(schedule, SUBGROUP, ~(AxisSet)0) > machine->max_threads / machine->subgroup_size)
    return format(kernel->arena, "it has more than the machine's %d threads", machine->max_threads);
  return nullptr;
}
