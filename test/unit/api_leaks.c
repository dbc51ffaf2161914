/* 1,000 rounds of compile, call and free leave the heap and the address space as they were. This
 * also sees what a leak checker cannot: growth in something that stays reachable. */
#include "api.h"

#include <malloc.h>

enum { WARM_ROUNDS = 50, ROUNDS = 1000 };

static void run_rounds(int count) {
  for (int i = 0; i < count; i++) {
    Loaded loaded = compile_scaling(i);
    check_scaling(loaded, i);
    unload(loaded);

    KoptProgram *failing = kopt_program_create();
    EXPECT(!parse_text(failing, "func.func @f( {"));
    kopt_program_destroy(failing);
  }
}

static long mapping_count() {
  FILE *maps = fopen("/proc/self/maps", "r");
  long count = 0;
  for (int c; (c = fgetc(maps)) != EOF;)
    count += c == '\n';
  fclose(maps);
  return count;
}

int main() {
  run_rounds(WARM_ROUNDS);
  long bytes = (long)mallinfo2().uordblks, mappings = mapping_count();
  run_rounds(ROUNDS);
  bytes = (long)mallinfo2().uordblks - bytes;
  mappings = mapping_count() - mappings;
  printf("grew by %ld bytes and %ld mappings\n", bytes, mappings);
  /* The smallest leak in each round would take 32 bytes, or one mapping. */
  EXPECT(bytes < 32L * ROUNDS);
  EXPECT(mappings < ROUNDS / 4);
}
