/* How a CUDA kernel overlaps the one before it. It lets the next one start at once, and uses the
 * time until its own wait to bring its weights into the cache. Small kernels leave the memory bus
 * idle, and a model's weights are seldom in the cache when their turn comes. */
#include "runtime/artifact.h"
#include "target/llvm/lowering.h"

enum {
  CACHE_SHARE = 8, /* one kernel fetches no more than the cache over this */
  PREFETCH_UNIT = 16,
  LEAST_PIECE = 1 << 10,
  LARGEST_PIECE = 1 << 15,
  PREFETCHERS = 128, /* workgroups */
};

/* One thread of each of the first workgroups takes pieces in turn. */
static void prefetch(Lowering *l, Value address, int64_t bytes) {
  int piece =
      (int)min_of(LARGEST_PIECE, ceil_div(bytes, (int64_t)PREFETCHERS * LEAST_PIECE) * LEAST_PIECE);
  inline_assembly(
      l,
      format(l->cx->arena,
             "{\n.reg .pred stop; .reg .b32 at, step, size; .reg .b64 from;\n"
             "mov.u32 at, %%tid.x; setp.ne.u32 stop, at, 0; mov.u32 at, %%ctaid.x;\n"
             "setp.ge.or.u32 stop, at, %d, stop; @stop bra done; mul.lo.u32 at, at, %d;\n"
             "mov.u32 step, %%nctaid.x; min.u32 step, step, %d; mul.lo.u32 step, step, %d;\n"
             "again: .pragma \"nounroll\"; sub.s32 size, %d, at; setp.le.s32 stop, size, 0; "
             "@stop bra done;\n"
             "min.s32 size, size, %d; mad.wide.u32 from, at, 1, $0;\n"
             "cp.async.bulk.prefetch.L2.global [from], size; add.u32 at, at, step;\n"
             "bra again;\ndone:\n}",
             PREFETCHERS, piece, PREFETCHERS, piece, (int)bytes, piece),
      "l", VALUES(address), NO_TYPE);
}

static double bytes_in(Value buffer) {
  return (double)buffer_size(buffer) * bytes_of(type_of(buffer));
}

void overlap_launches(Lowering *l, Block body, Kernel kernel) {
  inline_assembly(l, "griddepcontrol.launch_dependents;", "", NO_VALUES, NO_TYPE);
  for (int i = 0; i < kernel.maps.count / TILE_MAP_FIELDS; i++)
    inline_assembly(l, "prefetch.tensormap [$0];", "l",
                    VALUES(argument(body_of(l->function, 0), i)), NO_TYPE);
  double total = 0, room = (double)l->cx->machine->cache_bytes / CACHE_SHARE;
  EACH (position, kernel.swept)
    total += bytes_in(argument(body, KERNEL_FIRST_PARAMETER + (int)position));
  EACH (position, kernel.swept) {
    Value buffer = argument(body, KERNEL_FIRST_PARAMETER + (int)position);
    int64_t bytes = (int64_t)(bytes_in(buffer) * (total > room ? room / total : 1));
    if (bytes >= PREFETCH_UNIT)
      prefetch(l, mapped(&l->values, buffer), bytes / PREFETCH_UNIT * PREFETCH_UNIT);
  }
}

void wait_for_last_kernel(Lowering *l) {
  inline_assembly(l, WAIT_FOR_LAST_KERNEL ";", "~{memory}", NO_VALUES, NO_TYPE);
}
