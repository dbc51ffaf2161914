/* The time of a tiling, in cycles of one core. It knows what each level of memory sees of a tile,
 * and how many workgroups are resident to hide the latency. */
#include "schedule/contraction/threads.h"

#include <math.h>

enum {
  ISSUED = 128,    /* instructions that a core starts in a cycle, over all threads */
  CACHE_RATE = 28, /* bytes in a cycle, for each core */
  MEMORY_RATE = 13,
  FIRST_CACHE = 32 << 10,
  LATENCY = 700,
  FETCH_CYCLES = 3, /* of each unrolled point's code, the first time */
  LAUNCH_CYCLES = 4000,
  REGISTER_SHARE = 32, /* of each thread, when its core is full */
  OTHER_REGISTERS = 28,

  LATER_REGISTERS = 12, /* for the state of a later reduction */
  RESIDENT_WORKGROUPS = 16,
  SMALL_LOOP = 16,
  LONGEST_STEP = 32,
  USUAL_WORKGROUP = 96, /* or more, to keep all of a core's schedulers fed */
  LARGEST_WORKGROUP = 512,
  UNROLLED_COPIES = 16,  /* of a thread, in a fill that can run ahead */
  LOADED_REGISTERS = 64, /* that are filled in one wait */
  PASSED_LOADS = 150,    /* of a step, beyond which the assembler holds each in a register */
};

/* The tile */

static Cut *add_cut(Shape *shape, const Group *group) {
  shape->cuts[shape->count] = (Cut){group, 1, 1, 1, 1, group->size};
  return &shape->cuts[shape->count++];
}

static int64_t take(Cut *cut, int knob, bool may_divide) {
  int64_t limit = INT64_C(1) << knob;
  int64_t factor = may_divide && cut->steps % limit && cut->steps < 16 * limit
                       ? fitting_factor(cut->steps, limit)
                       : min_of(limit, power_of_two_above(cut->steps));
  cut->steps = ceil_div(cut->steps, factor);
  return factor;
}

/* A window's loops are unrolled whole, from the innermost, and any other is cut. */
static void cut_depth(const Tiling *t, const Sum *sum, Shape *shape) {
  int knob = t->knobs[DEPTH_REGISTERS];
  const Group *first = t->is_staged || t->along_depth ? sum->run : sum->loops.at[0];
  Cut *cut = shape->depth = add_cut(shape, first);
  if (t->along_depth) {
    cut->width = take(cut, t->knobs[WIDTH], false);
    cut->threads = take(cut, t->knobs[DEPTH_THREADS], false);
  }
  /* One step that takes all of the depth has no padding, and under a later reduction its operand
   * can stay in registers. */
  bool is_whole = first->size <= INT64_C(1) << knob;
  cut->registers = take(cut, knob, !t->is_staged || first->size <= SMALL_LOOP || is_whole);
  if (!t->along_depth)
    cut->threads = take(cut, t->knobs[DEPTH_THREADS], false);
  cut->block = t->is_staged ? take(cut, t->knobs[BLOCK], true) : 1;
  int64_t left = cut->steps > 1 ? 1 : (INT64_C(1) << knob) / cut->registers;
  shape->steps = (double)(cut->steps * cut->block);
  EACH (loop, sum->loops) {
    if (loop->set & first->set)
      continue;
    cut = add_cut(shape, loop);
    if (loop->is_static && loop->size <= left) {
      cut->registers = loop->size;
      cut->steps = 1;
    }
    left /= loop->size;
    shape->steps *= (double)cut->steps;
    shape->depth = shape->depth->steps == 1 && shape->depth->block == 1 ? cut : shape->depth;
  }
}

void cut_tile(const Tiling *t, const Sum *sum, Shape *shape) {
  shape->count = 0;
  shape->reducing = nullptr;
  if (t->along_depth)
    cut_depth(t, sum, shape);
  for (int i = 0; i < SIDES; i++) {
    Cut *cut = add_cut(shape, t->sides[i]);
    cut->width = i || t->along_depth ? 1 : take(cut, t->knobs[WIDTH], false);
    cut->registers = take(cut, t->knobs[REGISTERS + i], true);
    cut->threads = take(cut, t->knobs[THREADS + i], true);
    shape->reducing = t->sides[i]->is_reduced ? cut : shape->reducing;
  }
  if (!t->along_depth)
    cut_depth(t, sum, shape);
  if (shape->reducing && t->is_staged && shape->steps == 1)
    shape->reducing->block = take(shape->reducing, t->knobs[BLOCK], true);
  shape->parted = shape->reducing ? shape->reducing : t->c->can_split ? shape->depth : nullptr;
  shape->parts = shape->parted && shape->parted->group->is_static && !t->c->is_revisited
                     ? take(shape->parted, t->knobs[PARTS], true)
                     : 1;
  shape->steps = ceil(shape->steps / (shape->reducing ? 1 : (double)shape->parts));
  shape->threads = shape->points = 1;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++) {
    shape->threads *= cut->threads;
    shape->points *= cut->group->set & sum->axes ? cut->width * cut->registers : 1;
  }
}

int64_t fine_registers(const Tiling *t, const Cut *cut) {
  if (cut->width > 1 || cut->threads == 1)
    return cut->width > 1 ? 1 : cut->registers;
  EACH (operand, t->sum->operands)
    if (walk_of(cut->group, operand).stride == 1)
      return cut->group->is_result ? gcd_of(cut->registers, 4)
             : t->along_depth      ? 1
                                   : cut->registers;
  return t->is_staged || !cut->group->is_result ? 1 : cut->registers;
}

bool has_ring(const Shape *shape) {
  return shape->steps > (double)shape->depth->block ||
         (shape->reducing && shape->reducing->steps > 1);
}

static double block_of_steps(const Shape *shape) {
  return (double)(shape->depth->block * (shape->reducing ? shape->reducing->block : 1));
}

/* Memory */

typedef struct {
  double elements, run; /* that are different, and of those side by side */
} Footprint;

/* Of `threads` neighbours, in one access each or in all of a step's. */
static Footprint footprint(const Shape *shape, int stream, int64_t threads, bool whole_step,
                           int64_t width) {
  struct {
    int64_t stride, count;
  } walks[COUNT(shape->cuts)];
  int count = 0;
  bool is_alone = threads == 1;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++) {
    int64_t stride = cut->group->walks[stream].first, across = min_of(cut->threads, threads);
    threads = ceil_div(threads, cut->threads);
    /* Where a merged group wraps around is only known at run time, so loads cannot merge. */
    if (stride && is_alone && whole_step && cut->group->dims > 1 &&
        cut->group->walks[stream].is_masked)
      stride = IRREGULAR;
    across *= whole_step ? cut->width * cut->registers : stride == 1 ? width : 1;
    if (!stride || across == 1)
      continue;
    int at = count++;
    for (; at && walks[at - 1].stride > stride; at--)
      walks[at] = walks[at - 1];
    walks[at].stride = stride;
    walks[at].count = across;
  }
  Footprint print = {1, 1};
  double span = 1;
  for (int i = 0; i < count; i++) {
    double stride = (double)walks[i].stride, more = stride * (double)(walks[i].count - 1);
    print.elements *=
        stride < span && stride < IRREGULAR ? (span + more) / span : (double)walks[i].count;
    print.run = stride <= print.run ? print.run + more : print.run;
    span += more;
  }
  return print;
}

static double units_in(Footprint print, int bytes, int unit) {
  return print.elements / print.run * ceil(print.run * bytes / unit);
}

/* The elements that one instruction of a thread can move. */
static int64_t access_width(const Tiling *t, const Shape *shape, int stream, bool is_local) {
  int64_t most = machine_of(t)->vector_bytes / t->c->survey->streams.at[stream].element_bytes;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++) {
    Walk walk = cut->group->walks[stream];
    if (is_local && cut->width > 1 && walk.stride)
      return cut->width;
    if (walk.stride == 1 && cut->width * cut->registers > 1)
      return gcd_of(gcd_of(most, cut->width * fine_registers(t, cut)),
                    is_local ? 0 : walk.alignment);
  }
  return 1;
}

/* What a step asks of a core, for one workgroup. */
typedef struct {
  double instructions; /* of each thread */
  double accesses;     /* to the first cache or to local memory, a cycle each */
  double bytes;        /* from the last cache */
  double waste;        /* of the whole kernel, in bytes from memory */
  double registers, local_bytes;
  double loaded;   /* registers that its own loads fill */
  double slowdown; /* of its arithmetic */
} Demand;

static bool is_shared(const Shape *shape, Operand operand) {
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++)
    if (cut->threads > 1 && !(cut->group->set & operand.axes))
      return operand.can_stage;
  return false;
}

bool is_staged_for_threads(const Tiling *t, const Shape *shape, Operand operand) {
  return t->is_staged && is_shared(shape, operand);
}

static bool is_irregular(const Shape *shape, int stream) {
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++)
    if (cut->group->walks[stream].stride == IRREGULAR && cut->group->dims > 1 &&
        !cut->group->is_result)
      return true;
  return false;
}

static bool is_masked(const Shape *shape, int stream) {
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++)
    if (cut->group->walks[stream].is_masked)
      return true;
  return false;
}

static void add_direct(const Tiling *t, const Shape *shape, int stream, double share,
                       Demand *demand) {
  const Machine *machine = machine_of(t);
  int bytes = t->c->survey->streams.at[stream].element_bytes;
  int64_t width = access_width(t, shape, stream, false);
  double count = footprint(shape, stream, 1, true, 1).elements / (double)width * share;
  double subgroups = ceil((double)shape->threads / machine->subgroup_size);
  /* Scattered lanes cost less where they all hit the first cache. */
  bool is_small = t->c->survey->streams.at[stream].bytes <= FIRST_CACHE;
  Footprint each = footprint(shape, stream, machine->subgroup_size, false, width);
  double filled = each.elements * bytes / machine->line_bytes;
  demand->instructions += count * (is_irregular(shape, stream) ? INFINITY
                                   : is_masked(shape, stream)  ? 2
                                                               : 1.1);
  demand->accesses +=
      count * subgroups *
      (0.5 + filled +
       (is_small ? 0.15 : 2) * (units_in(each, bytes, machine->line_bytes) - filled));
}

static void add_staged(const Tiling *t, const Shape *shape, Operand operand, double share,
                       Demand *demand) {
  const Machine *machine = machine_of(t);
  double own = 1, all = 1, in_subgroup = 1, copy_width = 1, lanes = machine->subgroup_size;
  int64_t width = access_width(t, shape, operand.source, true);
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++) {
    Walk walk = walk_of(cut->group, operand);
    if (cut->group->set & operand.axes) {
      own *= (double)(cut->width * cut->registers);
      all *= (double)(cut->width * cut->registers * cut->threads);
      in_subgroup *= fmin((double)cut->threads, lanes);
    }
    lanes = ceil(lanes / (double)cut->threads);
    /* A copy that has to turn its tile stores element by element, and into few banks. */
    if (cut->width > 1 && walk.first > 2)
      copy_width = 0.15;
    else if (walk.stride == 1 && copy_width == 1)
      copy_width = (double)gcd_of(walk.alignment, cut->width * cut->registers * cut->threads);
  }
  double subgroups = ceil((double)shape->threads / machine->subgroup_size),
         count = own / (double)width * share;
  double copies = all / (double)shape->threads * share;
  /* A copy that is made once cannot leave its divisions outside a loop. */
  bool divides = is_irregular(shape, operand.source) || (!has_ring(shape) && copy_width <= 1);
  double each = divides ? 16 : is_masked(shape, operand.source) ? 5 : 3 / copy_width;
  demand->instructions += (1 + 0.3 * (double)width) * count + copies * (operand.cost + each);
  if (copies * block_of_steps(shape) > UNROLLED_COPIES * fmax(copy_width, 1) &&
      (has_ring(shape) || !shape->reducing))
    demand->instructions = INFINITY;
  /* Without a loop, the assembler reads far ahead. */
  if (shape->steps == 1 && !shape->reducing)
    demand->registers += own / 4;
  /* Vectors along the depth put a multiply-add's operands in the same banks of registers. */
  bool reads_along_depth = width > 1 && walk_of(shape->depth->group, operand).stride == 1;
  demand->slowdown = reads_along_depth && t->sum->cost == 1 ? 1.08 : demand->slowdown;
  demand->accesses +=
      subgroups *
      (count * ceil(fmax(in_subgroup, 16) * (double)(width * operand.bytes) / machine->line_bytes) +
       2 * copies / fmin(copy_width, 1));
  demand->local_bytes +=
      1.125 * all * operand.bytes * block_of_steps(shape) + SECTOR_BYTES * machine->subgroup_size;
  demand->registers +=
      fmin(own, own / (double)shape->depth->registers * (reads_along_depth ? 3 : 2));
}

static bool is_streamed(const Tiling *t, Operand operand) {
  return source_of(t->c, operand).bytes * operand.distinct > 0.8 * t->c->survey->bytes;
}

/* Narrow loads keep fewer bytes in flight. */
static double narrowness(const Tiling *t, const Shape *shape, Operand operand) {
  int64_t bytes =
      access_width(t, shape, operand.source, false) * source_of(t->c, operand).element_bytes;
  return is_staged_for_threads(t, shape, operand)
             ? 0.05
             : 0.1 * (1 - (double)bytes / machine_of(t)->vector_bytes);
}

static Demand step_demand(const Tiling *t, const Sum *sum, const Shape *shape) {
  Demand demand = {.instructions = (double)(shape->points * sum->cost) + 24, .slowdown = 1};
  double passing = 0, loads = 0;
  EACH (operand, sum->operands) {
    /* What no loop changes is read once, and stays in registers. */
    bool stays =
        shape->reducing && shape->steps == 1 && !(operand.axes & shape->reducing->group->set);
    double share = stays ? 1 / (double)(shape->reducing->steps * shape->reducing->block) : 1;
    Footprint print = footprint(shape, operand.source, shape->threads, true, 1);
    /* The next step takes up the rest of a sector. */
    bool goes_on = shape->steps > 1 && walk_of(shape->depth->group, operand).stride == 1;
    int bytes = source_of(t->c, operand).element_bytes;
    demand.bytes += share * (goes_on ? print.elements * bytes
                                     : SECTOR_BYTES * units_in(print, bytes, SECTOR_BYTES));
    print.run *= goes_on ? (double)shape->depth->block : 1;
    /* Memory serves short runs more slowly. */
    demand.waste +=
        source_of(t->c, operand).bytes * operand.distinct *
        (SECTOR_BYTES / fmax(print.run * bytes, SECTOR_BYTES) + narrowness(t, shape, operand));
    if (is_staged_for_threads(t, shape, operand)) {
      add_staged(t, shape, operand, share, &demand);
      /* With so few results, the copy would take longer than the sums. */
      if (is_streamed(t, operand) && shape->depth->threads > 1)
        demand.instructions = INFINITY;
      /* Copies of less than a line hold up the others. */
      demand.instructions += print.run * bytes < machine_of(t)->line_bytes && has_ring(shape)
                                 ? 2 * print.elements / (double)shape->threads
                                 : 0;
      continue;
    }
    double own = footprint(shape, operand.source, 1, true, 1).elements;
    /* Barriers would hold up the many loads of windows. */
    if (t->is_staged && operand.distinct < 1)
      demand.instructions = INFINITY;
    /* What takes most of memory's time must be read along its rows. */
    if (!stays && is_streamed(t, operand) && walk_of(shape->cuts[0].group, operand).first > 2)
      demand.instructions = INFINITY;
    add_direct(t, shape, operand.source, share, &demand);
    demand.instructions += own * operand.cost * share;
    demand.loaded += stays ? 0 : own * bytes / 4;
    loads += stays ? 0 : own / (double)access_width(t, shape, operand.source, false);
    *(stays ? &demand.registers : &passing) += own;
  }
  demand.registers += fmax(fmin(passing, LOADED_REGISTERS), loads - PASSED_LOADS);
  demand.instructions *= demand.slowdown;
  return demand;
}

static Demand finish_demand(const Tiling *t, const Sum *sum, const Shape *shape) {
  double results = (double)shape->points, across = 1;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++)
    if (cut->group->set & sum->depth) {
      results /= (double)cut->registers;
      across *= (double)cut->threads;
    }
  double lanes = t->along_depth ? fmin(across, machine_of(t)->subgroup_size) : 1;
  Demand demand = {.registers = results * sum->states * (t->c->bytes > 4 ? 2 : 1)};
  demand.instructions = results;
  demand.registers += shape->reducing ? LATER_REGISTERS : 0;
  results /= t->along_depth ? (double)shape->cuts[0].width : 1;
  double exchanged =
      results * sum->states * (log2(lanes) + (across > lanes ? 1 + across / lanes : 0));
  demand.instructions += (shape->reducing ? 0 : 40) + results * t->c->finish_cost + 2 * exchanged;
  demand.accesses = exchanged * (double)shape->threads / machine_of(t)->subgroup_size;
  demand.local_bytes =
      across > lanes ? results * sum->states * t->c->bytes * (double)shape->threads / lanes : 0;
  EACH (stream, t->c->finishers) {
    add_direct(t, shape, (int)stream, 1, &demand);
    demand.bytes +=
        SECTOR_BYTES * units_in(footprint(shape, (int)stream, shape->threads, true, 1),
                                t->c->survey->streams.at[stream].element_bytes, SECTOR_BYTES);
  }
  return demand;
}

/* Time */

static double soft_max(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

/* For `resident` workgroups side by side, each of which also waits once. */
static double time_for(const Tiling *t, const Shape *shape, Demand demand, double resident,
                       double wait) {
  int lanes = machine_of(t)->subgroup_size;
  double threads = (double)(ceil_div(shape->threads, lanes) * lanes);
  double busy = soft_max(soft_max(demand.instructions * threads / ISSUED, demand.accesses),
                         demand.bytes / CACHE_RATE);
  return soft_max(resident * busy,
                  wait + fmax(resident > 1 ? 0 : busy, 1.25 * demand.instructions));
}

static double workgroups_of(const Tiling *t, const Shape *shape, double *loops) {
  double workgroups = (double)shape->parts;
  AxisSet tiled = 0;
  *loops = 1;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++) {
    tiled |= cut->group->set;
    if (cut->group->is_result)
      *(cut->group->is_reduced ? loops : &workgroups) *= (double)(cut->steps * cut->block);
  }
  EACH (other, t->c->results)
    *(other->is_reduced ? loops : &workgroups) *= other->set & tiled ? 1 : (double)other->size;
  return workgroups;
}

int narrowest_operand(const Tiling *t) {
  int64_t bytes = t->c->bytes;
  EACH (operand, t->sum->operands)
    bytes = t->is_staged ? bytes : min_of(bytes, source_of(t->c, operand).element_bytes);
  return (int)bytes;
}

/* An operand that is widened or unpacked is written, and read again, at its full size. */
static double repacking_time(const Tiling *t) {
  double time = 0;
  EACH (operand, t->sum->operands) {
    double source = source_of(t->c, operand).bytes;
    double growth = points_over(t->c->survey, operand.axes) * operand.bytes - source;
    if (t->repacked >> operand.number & 1)
      time += LAUNCH_CYCLES + 2.2 * (source + fmax(growth, 0)) / MEMORY_RATE / machine_of(t)->cores;
  }
  return time;
}

double time_on_threads(const Tiling *t) {
  const Machine *machine = machine_of(t);
  const Sum *sum = t->sum;
  Shape shape;
  cut_tile(t, sum, &shape);
  if (shape.threads > min_of(machine->max_threads, LARGEST_WORKGROUP) ||
      shape.points * sum->cost > UNROLLED_COST || (shape.reducing && shape.reducing->threads > 1) ||
      (t->knobs[PARTS] && shape.parts == 1) || t->knobs[RING] > 1 ||
      (shape.steps > 1 && shape.depth->registers > LONGEST_STEP) ||
      narrowest_operand(t) << t->knobs[WIDTH] > machine->vector_bytes)
    return INFINITY;
  Demand step = step_demand(t, sum, &shape), finish = finish_demand(t, sum, &shape);
  double registers = step.registers + finish.registers + OTHER_REGISTERS, loops;

  bool runs_ahead = step.local_bytes > 0 && has_ring(&shape);
  double local_bytes =
      step.local_bytes * (runs_ahead ? 2 + t->knobs[RING] : 1) + finish.local_bytes;
  double threads = fmax((double)shape.threads, machine->subgroup_size);
  /* Masked loads, such as those of a last tile, are all made before any is used. */
  double at_worst = fmax(registers, step.loaded + finish.registers + OTHER_REGISTERS);
  if (4 * at_worst > machine->register_bytes ||
      at_worst * threads > REGISTER_SHARE * machine->threads_per_core ||
      local_bytes > (double)machine->local_bytes || (t->is_staged && !step.local_bytes))
    return INFINITY;
  /* Each of a core's schedulers has its own registers. */
  double resident_threads =
      ISSUED * floor(machine->threads_per_core * fmin(1, REGISTER_SHARE / registers) / ISSUED);
  double room = fmin(resident_threads / threads,
                     fmin((double)machine->local_bytes / (local_bytes + 1), RESIDENT_WORKGROUPS));
  double each = ceil(workgroups_of(t, &shape, &loops) / machine->cores),
         resident = fmin(fmax(floor(room), 1), each);
  double block = block_of_steps(&shape);
  double wait = step.loaded ? LATENCY * fmax(step.loaded / LOADED_REGISTERS, 1)
                            : LATENCY / block / (runs_ahead ? 2 + t->knobs[RING] : 1);

  /* In a loop, threads that read the same lines from memory wait for them one after another. */
  EACH (operand, shape.steps > 1 && !t->is_staged ? sum->operands : SLICE(sum->operands, 0, 0))
    if (operand.distinct < 1 ||
        (is_shared(&shape, operand) && 4 * source_of(t->c, operand).bytes > t->c->survey->bytes))
      wait += (operand.distinct < 1 ? 3 : 8) * LATENCY;
  /* A loop inside the ring's starts each step with no operand loaded ahead. */
  step.instructions += !step.local_bytes ? 0 : 40 / block + (shape.depth->block > 1 ? 40 : 0);
  double time = each / resident *
                (LATENCY + loops * (shape.steps * time_for(t, &shape, step, resident, wait) +
                                    time_for(t, &shape, finish, resident, 0)));
  /* Small workgroups that start while a repacking kernel ends are not spread evenly. */
  time *= t->repacked && resident > 4 && shape.threads < USUAL_WORKGROUP ? 1 + 0.3 * resident / each
                                                                         : 1;
  time *= shape.threads < USUAL_WORKGROUP && t->is_staged ? 1.04 : 1;
  /* A workgroup's threads wait for their windows together, so it takes many to hide that. */
  EACH (operand, sum->operands)
    if (operand.distinct < 1 && !t->is_staged && each > resident)
      time *= 1 + 0.5 / resident;
  double results = t->c->survey->points / (double)sum->size;
  results *= shape.reducing ? 2 / (double)shape.reducing->group->size : 1;
  double partials = shape.parts > 1 ? results * (double)shape.parts * t->c->bytes : 0;
  double bytes = t->c->survey->bytes + step.waste + partials;
  double merging = partials ? LAUNCH_CYCLES + partials / MEMORY_RATE / machine->cores : 0;

  return soft_max(time, bytes / MEMORY_RATE / machine->cores) *
             (1 + (t->along_depth ? 1e-4 * (double)shape.points : 0)) +
         merging + repacking_time(t) + FETCH_CYCLES * (double)shape.points;
}
