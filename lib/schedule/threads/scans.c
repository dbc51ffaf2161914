/* Scans, on a machine with many threads. One workgroup or cluster walks each row, so that memory is
 * read once. Where rows are few, each must keep many loads in flight. */
#include "schedule/threads.h"

constexpr double WORKGROUPS_PER_CORE = 3.25;

static bool has_idle_cores(const Survey *s, double workgroups) {
  return workgroups < 0.9 * s->machine->cores;
}

void plan_scanned_row(Survey *s, Dim *row) {
  const Machine *machine = s->machine;
  double rows = count_at(s, GRID);
  /* With one workgroup on most cores and two on a few, the others would wait for those. */
  bool is_uneven =
      has_idle_cores(s, rows) || (rows > machine->cores && rows < 1.5 * machine->cores);
  int64_t members = is_uneven ? min_of((int64_t)(WORKGROUPS_PER_CORE * machine->cores / rows),
                                       machine->max_cluster)
                              : 1;
  bool is_rare = rows * (double)members < 2.0 * machine->cores;
  /* Clusters cannot fill every core, and one that is left over would walk its row alone. */
  members -= is_rare && members > 2 && !has_idle_cores(s, rows * (double)members / 2);
  bool is_long = steps_left(row) > 8 * WORKGROUP;
  int64_t copies =
      copies_for(s, is_long && (members == 1 || !is_rare) ? REDUCING_BYTES : 2 * REDUCING_BYTES);
  int64_t workgroup = is_rare && members == 1 ? LARGE_WORKGROUP : WORKGROUP;
  /* Many clusters all find room only if their members are small. */
  if (is_long && members > 1 && !is_rare && 2 * copies * held_elements(s) <= HELD_ELEMENTS) {
    copies *= 2;
    workgroup /= 2;
  }
  give_threads(s, row, threads_for_row(s, row, copies, workgroup));
  row->factors[REGISTER] *=
      steps_left(row) > 16 * copies ? copies : fitting_factor(steps_left(row), copies);
  row->factors[CLUSTER] = min_of(members, steps_left(row));
  /* With a workgroup or more on each core, some load while others wait. */
  if (members == 1 && has_idle_cores(s, rows))
    prefetch_next_step(s, row);
}

/* Each thread takes a few steps of the scan at once. Where the other dimensions cannot fill the
 * machine, a workgroup takes only a line or two of them, and its other threads more steps. */
void plan_scanned_columns(Survey *s, Dim *scanned) {
  double columns = count_at(s, GRID), wanted = resident_threads(s) / 4 / columns;
  int64_t copies = min_of(copies_for(s, 2 * REDUCING_BYTES), HELD_ELEMENTS / held_elements(s));
  scanned->fine_registers = fitting_factor(scanned->size, copies);
  if (wanted < 2 || steps_left(scanned) < 2)
    return;
  int64_t bytes = max_of(heaviest_stream(s, false).element_bytes, 1) * held_elements(s);
  int64_t across = max_of(2 * (int64_t)s->machine->line_bytes / bytes, 1);
  while (across * bytes > SECTOR_BYTES && across > 1 && has_idle_cores(s, columns / (double)across))
    across /= 2;
  int64_t along = min_of(power_of_two_above(min_of((int64_t)wanted, steps_left(scanned))),
                         max_of(room_in(s, WORKGROUP) / across, 1));
  EACH (dim, s->dims)
    if (is_parallel(dim) && dim->rest == GRID)
      give_threads(s, dim,
                   min_of(power_of_two_above(steps_left(dim)), room_in(s, WORKGROUP / along)));
  give_threads(s, scanned, min_of(room_in(s, WORKGROUP), power_of_two_above(steps_left(scanned))));
}
