/* Places a kernel's local buffers. Where the machine lets them have addresses, one may take the
 * place of another that was last used before a barrier: an epilogue's of the operands' rings. */
#include "vector/distribute.h"

#include <limits.h>

typedef struct {
  Op local;
  int64_t at, bytes;
  int first, last; /* how many barriers of the kernel's own block come before its uses */
} Place;
typedef LIST(Place *) Places;

static bool holds_signals(Kernel *kernel, Value buffer) {
  EACH (user, users_of(kernel->arena, buffer))
    if (kind_of(user) == KVECTOR_RESET)
      return true;
  return false;
}

static Places find_lifetimes(Kernel *kernel) {
  Places places = {};
  Map by_buffer = {.arena = kernel->arena};
  int barriers = 0;
  EACH_OP (op, kernel->body) {
    barriers += kind_of(op) == KVECTOR_BARRIER;
    Values used = operands_of(kernel->arena, op);
    EXTEND(kernel->arena, used, captures_of(kernel->arena, op));
    EACH (buffer, used) {
      if (IS_NULL(producer_if(buffer, KVECTOR_LOCAL)))
        continue;
      Place *place = map_get(&by_buffer, buffer.ptr);
      if (!place) {
        place = NEW(kernel->arena, Place, 1);
        *place = (Place){producer(buffer), 0, buffer_size(buffer) * bytes_of(type_of(buffer)),
                         barriers, 0};
        map_put(&by_buffer, buffer.ptr, place);
        PUSH(kernel->arena, places, place);
      }
      /* Signals live in a cache of their own, which may write them back at any later time. */
      place->last = holds_signals(kernel, buffer) ? INT_MAX : barriers;
    }
  }
  return places;
}

static int64_t share_memory(Kernel *kernel) {
  Places places = find_lifetimes(kernel);
  int64_t total = 0;
  EACH (place, places) {
    EACH (other, SLICE(places, 0, INDEX(place)))
      if (other->last >= place->first)
        place->at = max_of(place->at, other->at + other->bytes);
    int64_t unit = holds_signals(kernel, result(place->local, 0))
                       ? kernel->cx->machine->vector_bytes
                       : SWIZZLE_PERIOD;
    place->at = ceil_div(place->at, unit) * unit;
    set_attr(place->local, "at", int_attr(kernel->cx, place->at));
    total = max_of(total, place->at + place->bytes);
  }
  return total;
}

void place_local_memory(Kernel *kernel) {
  int64_t bytes = 0, limit = kernel->cx->machine->local_bytes;
  EACH (local, collect(kernel->arena, kernel->op, KVECTOR_LOCAL))
    bytes += buffer_size(result(local, 0)) * bytes_of(type_of(result(local, 0)));
  if (collect(kernel->arena, kernel->op, KVECTOR_MMA).count)
    bytes = share_memory(kernel);
  if (bytes > limit)
    fail(kernel->cx, location_of(kernel->op),
         "the schedule needs %lld bytes of local memory, and the machine has %lld",
         (long long)bytes, (long long)limit);
}
