/* Eight threads compile and call programs of their own, and call one that they share. CI also runs
 * this under ThreadSanitizer. */
#include "api.h"

#include <pthread.h>

enum { THREADS = 8, ROUNDS = 6, SHARED_FACTOR = 3 };

typedef struct {
  int number;
  pthread_barrier_t *barrier;
  Loaded *shared;
} Worker;

static void use_other_paths(int number) {
  static const char *const targets[] = {"cpu", "sm_80", "vulkan-portable", "neoverse-v2"};
  KoptProgram *program = kopt_program_create();
  KoptBytes object;
  EXPECT_SUCCESS(program, kopt_program_set_target(program, targets[number % 4]));
  EXPECT_SUCCESS(program,
                 parse_text(program, "func.func @f(%x: tensor<9xf32>) -> tensor<9xf32> {"
                                     "  %y = tosa.exp %x : (tensor<9xf32>) -> tensor<9xf32>"
                                     "  return %y : tensor<9xf32> }"));
  EXPECT_SUCCESS(program, number < THREADS / 2 || kopt_program_run_passes(program, "cse"));
  EXPECT_SUCCESS(program, kopt_program_emit(program, "object", &object));
  kopt_bytes_free(&object);
  kopt_program_destroy(program);
}

/* Nothing has been compiled when the threads start, so they also race to set LLVM up. */
static void *work(void *data) {
  Worker *worker = data;
  pthread_barrier_wait(worker->barrier);
  use_other_paths(worker->number);
  if (worker->number == 0)
    *worker->shared = compile_scaling(SHARED_FACTOR);
  pthread_barrier_wait(worker->barrier);
  for (int round = 0; round < ROUNDS; round++) {
    int factor = worker->number * ROUNDS + round;
    Loaded own = compile_scaling(factor);
    check_scaling(own, factor);
    check_scaling(*worker->shared, SHARED_FACTOR);
    unload(own);
  }
  return nullptr;
}

int main() {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, THREADS);
  Loaded shared;
  pthread_t threads[THREADS];
  Worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){i, &barrier, &shared};
    EXPECT(pthread_create(&threads[i], nullptr, work, &workers[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], nullptr);
  unload(shared);
}
