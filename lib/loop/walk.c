/* The walk from results to arguments. When it reaches an op, every read of that op is known, in
 * every kernel. It makes equal as many of them as it can, and then decides once: compute the op at
 * each read, or store it and load it. Nothing is ever undone, so the walk is linear. */
#include "loop/plan.h"

enum {
  NEIGHBOURS = 8, /* how many other reads one read is compared with */
  MAX_INDEX_DEPTH = 24,
};

/* Making reads equal */

static void combine(Plan *plan, Read *kept, Read *other) {
  other->same = kept;
  kept->wanted |= other->wanted;
  if (kept->mask != other->mask)
    kept->mask = expr_is(expr_or(kept->mask, other->mask), 1)
                     ? expr_constant(&plan->algebra, 1)
                     : all_within(&plan->algebra, kept->index, kept->def->shape);
  bool is_greater = kept->demand.visits < other->demand.visits;
  if (is_greater)
    kept->demand.visits = other->demand.visits;
  kept->demand.is_awaited |= other->demand.is_awaited;
  if (other->demand.along.count == 0 || (is_greater && kept->demand.along.count > 0))
    kept->demand.along = other->demand.along;
}

static Reads without_repeats(Plan *plan, Reads reads) {
  Map seen = {.arena = plan->arena};
  Reads distinct = {};
  EACH (read, reads) {
    read->kernel = kernel_of(read->kernel);
    read->index = all_current(plan, read->index);
    read->mask = current(plan, read->mask);
    if (reads.count == 1)
      return reads;
    LIST(const void *) key = {};
    PUSH(plan->arena, key, read->kernel);
    EXTEND(plan->arena, key, read->index);
    Read **first = (Read **)map_slot(&seen, (const void *)key.at, sizeof(void *) * key.count);
    if (*first)
      combine(plan, *first, read);
    else
      PUSH(plan->arena, distinct, *first = read);
  }
  return distinct;
}

/* Whether a kernel does nothing else, and has not grown yet. */
static bool only_stores(const Kernel *kernel, const Def *def) {
  if (kernel->size > 0 || kernel->sinks.count == 0)
    return false;
  EACH (sink, kernel->sinks)
    if (sink->kind != SINK_STORE || sink->operands.at[0].read->def != def)
      return false;
  return true;
}

static Sink *direct_store(const Read *read) {
  Kernel *kernel = kernel_of(read->kernel);
  return kernel->segment == read->def->segment && only_stores(kernel, read->def)
             ? kernel->sinks.at[0]
             : nullptr;
}

static bool in_one_kernel(Plan *, const Read *a, const Read *b) {
  return kernel_of(a->kernel) == kernel_of(b->kernel);
}

/* A direct store waits until it is known where its value can be computed. */
static bool in_kernels_to_merge(Plan *plan, const Read *a, const Read *b) {
  bool is_settled = a->def->kind == DEF_MEMORY || is_free(a->def);
  return !in_one_kernel(plan, a, b) && (is_settled || !direct_store(a) == !direct_store(b)) &&
         worth_merging(plan, a, b);
}

static Reads unify_neighbours(Plan *plan, Reads reads,
                              bool (*should)(Plan *, const Read *, const Read *)) {
  bool changed = false;
  EACH (read, reads) {
    for (int i = INDEX(read) - 1; i >= 0 && i >= INDEX(read) - NEIGHBOURS; i--) {
      if (should(plan, reads.at[i], read) && unify_reads(plan, reads.at[i], read)) {
        changed = true;
        break;
      }
    }
  }
  return changed ? without_repeats(plan, reads) : reads;
}

/* Legality */

static const char *why_not_at(Plan *plan, const Read *read) {
  const Def *def = read->def;
  const Kernel *kernel = kernel_of(read->kernel);
  EACH (position, read->index)
    if (position->depth > MAX_INDEX_DEPTH)
      return "its reader's index is too deep";
  if (def->kind == DEF_SCAN && (read->demand.is_awaited || has_scan(kernel)))
    return "a scan can feed only elementwise ops";
  if (def->kind == DEF_SCAN && !can_scan_at(plan, read))
    return "a scan is not read along its whole axis";
  if (def->kind == DEF_REDUCE || def->kind == DEF_SCAN) {
    int added = def->operands.at[0].def->shape.count - def->shape.count;
    if (axes_of_spaces(plan, kernel->spaces).count + added > MAX_AXES)
      return "its reader has too many axes";
    /* A reduction's loops go inside those of its result, which would reorder several such axes. */
    if (kernel->ordered.count > 1 ||
        (kernel->ordered.count > 0 && (has_attr(def->op, "ordered") || def->kind == DEF_SCAN)))
      return "its reader runs in order";
  }
  return why_full(plan, def, kernel);
}

static const char *why_cut(Plan *plan, const Def *def, Reads reads) {
  if (def->kind == DEF_SCATTER)
    return "a scatter updates it";
  if (def->kind == DEF_SCAN && reads.count > 1)
    return "a scan has several readers";
  EACH (read, reads) {
    const char *reason = why_not_at(plan, read);
    if (reason)
      return reason;
  }
  return why_store(plan, def, reads);
}

/* Storing */

static void load_read(Plan *plan, Read *read) {
  read->answer = READ_LOADED;
  EACH (element, read->def->elements) {
    (void)element;
    Buffer *home = read->def->homes[INDEX(element)];
    if (home && read->wanted >> INDEX(element) & 1) {
      PUSH(plan->arena, home->loads, read);
      run_after(plan, read->kernel, home->writer);
    }
  }
}

/* Finds or makes a store for each result that `readers` want, and returns the read under them. */
static Read *give_homes(Plan *plan, Def *def, Read *root, Reads readers, Part part) {
  uint64_t wanted = 0;
  EACH (read, readers)
    wanted |= read->wanted;
  if (root) {
    EACH (sink, kernel_of(root->kernel)->sinks)
      if (!sink->buffer->changes_later)
        def->homes[sink->operands.at[0].number] = sink->buffer;
  }
  for (int number = 0; number < def->elements.count; number++) {
    if (def->homes[number] || !(wanted >> number & 1))
      continue;
    Output output = {def, number};
    Buffer *home = def->homes[number] = new_buffer(plan, output);
    home->part = part;
    home->shape = part.count ? extents_of_part(plan, part) : home->shape;
    PUSH(plan->arena, plan->cuts, home);
    if (!root) {
      root = new_store(plan, def->segment, output, home, def->op)->sinks.at[0]->operands.at[0].read;
      continue;
    }
    Sink sink = {SINK_STORE, def->op, .buffer = home, .index = root->index, .mask = root->mask};
    PUSH(plan->arena, sink.operands, (Use){root, number});
    add_sink(plan, root->kernel, sink);
  }
  return root;
}

/* Whether the kernel of `read` can store the value as it goes, for the other readers. */
static bool can_join(Plan *plan, Read *read, Reads readers) {
  if (!expr_is(read->mask, 1) || why_not_at(plan, read) || !worth_joining(plan, read))
    return false;
  EACH (other, readers)
    if (other != read &&
        (in_one_kernel(plan, other, read) || may_precede(plan, other->kernel, read->kernel)))
      return false;
  return true;
}

static Read *join_reader(Plan *plan, Read *root, Reads readers) {
  if (has_pieces(plan, root))
    return root;
  EACH (sink, kernel_of(root->kernel)->sinks)
    if (sink->buffer->overwrites && kind_of(root->def->op) == ARITH_SELECT)
      return root; /* it may be the update of a slice, which has a smaller space */
  EACH (read, SLICE(readers, 0, readers.count <= NEIGHBOURS ? readers.count : 0)) {
    if (can_join(plan, read, readers) && unify_reads(plan, read, root)) {
      root->index = all_current(plan, root->index);
      combine(plan, read, root);
      return read;
    }
  }
  return root;
}

/* The destination is stored where the result belongs, and a second kernel updates it there. */
static void store_scatter(Plan *plan, Def *def, Read *root) {
  Buffer *home = def->homes[0];
  Kernel *fill = kernel_of(root->kernel);
  root->same =
      add_read(plan, fill, def->operands.at[0], root->index, root->mask, root->demand).read;
  fill->sinks.at[0]->operands.at[0].number = def->operands.at[0].number;
  fill->size++;
  Kernel *update = new_update(plan, def, home);
  if (update)
    run_after(plan, update, fill);
}

static bool is_only_home(const Kernel *kernel) {
  return kernel->sinks.count == 1 && !kernel->sinks.at[0]->buffer->changes_later;
}

static void store_def(Plan *plan, Def *def, Read *root, Reads readers, Part part,
                      const char *reason) {
  root = give_homes(plan, def, root, readers, part);
  if (!kernel_of(root->kernel)->cut)
    kernel_of(root->kernel)->cut = reason;
  if (def->kind == DEF_SCATTER) {
    store_scatter(plan, def, root);
  } else {
    root = join_reader(plan, root, readers);
    compute_read(plan, root);
  }
  EACH (read, readers)
    if (read != root)
      load_read(plan, read);
}

/* Control flow whose value is returned can work in the result's memory. */
static void adopt_result(const Def *def, Reads reads) {
  Buffer *own = def->homes[0];
  EACH (read, reads) {
    Kernel *kernel = read->kernel;
    Buffer *to = kernel->sinks.count == 1 && only_stores(kernel, def) ? kernel->sinks.at[0]->buffer
                                                                      : nullptr;
    if (own->kind == BUFFER_TEMPORARY && !own->alias && to && to->alias && !to->overwrites &&
        to->alias->kind == BUFFER_RESULT) {
      own->alias = to->alias;
      kernel->sinks.count = 0;
    }
  }
}

static void answer_def(Plan *plan, Def *def) {
  Reads reads = unify_neighbours(plan, without_repeats(plan, def->reads), in_one_kernel);
  if (def->kind == DEF_MEMORY)
    adopt_result(def, reads);
  if (def->kind != DEF_SCATTER)
    reads = unify_neighbours(plan, reads, in_kernels_to_merge);
  if (def->kind == DEF_MEMORY || has_no_elements(def->shape)) {
    EACH (read, reads)
      load_read(plan, read);
    return;
  }
  Read *root = nullptr;
  Reads readers = {};
  EACH (read, reads) {
    if (!root && direct_store(read) && (def->kind != DEF_SCATTER || is_only_home(read->kernel)))
      root = read;
    else
      PUSH(plan->arena, readers, read);
  }
  Part part = root ? (Part){} : part_read(plan, def, readers);
  if (part.count)
    def->count = points_in(extents_of_part(plan, part));
  bool stored_anyway = root && !is_free(def);
  const char *reason = stored_anyway ? nullptr : why_cut(plan, def, readers);
  if (stored_anyway || reason) {
    store_def(plan, def, root, readers, part, reason);
    return;
  }
  EACH (read, reads)
    compute_read(plan, read);
}

void answer_reads(Plan *plan) {
  for (int i = plan->defs.count - 1; i >= 0; i--)
    if (plan->defs.at[i]->reads.count > 0)
      answer_def(plan, plan->defs.at[i]);
}
