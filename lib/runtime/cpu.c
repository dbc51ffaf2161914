/* The CPU as a device. A launch hands ranges of workgroups to OpenMP's threads, or to the host's
 * own, and is over when it returns. Local memory is a scratch area that each thread keeps, so that
 * kernels do not depend on the size of anyone's stack. */
#include "runtime/device.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
  MEMORY_ALIGNMENT = 256,
  HUGE_PAGE_BYTES = 2 << 20,
  LINE_BYTES = 64,
  MOST_SHARES = 64,
  RANGES_IN_REST = 6, /* so that a thread which is held up leaves its share to the others */
};

typedef struct {
  KoptDevice base;
  int threads;
} CpuDevice;

int usable_cpus() {
  /* Only OpenMP knows the affinity from before it bound this thread. But where it binds none, it
   * reads the affinity into a buffer that all threads share. */
  cpu_set_t own;
  bool is_known = omp_get_num_places() == 0 && sched_getaffinity(0, sizeof own, &own) == 0;
  int cpus = is_known ? CPU_COUNT(&own) : omp_get_num_procs();
  FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
  if (!file)
    return cpus;
  char line[64] = "", *rest = nullptr;
  long quota = fgets(line, sizeof line, file) ? strtol(line, &rest, 10) : 0;
  long period = quota > 0 ? strtol(rest, nullptr, 10) : 0;
  fclose(file);
  return period > 0 && quota / period < cpus ? (int)((quota + period - 1) / period) : cpus;
}

/* Memory */

void *allocate_pages(size_t bytes, KoptError *error) {
  bool huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
  void *memory;
  if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : MEMORY_ALIGNMENT, bytes) != 0) {
    runtime_error(error, "out of memory: cannot allocate %zu bytes", bytes);
    return nullptr;
  }
  if (huge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

static void *cpu_allocate(KoptDevice *, size_t bytes, KoptError *error) {
  return allocate_pages(bytes, error);
}

static void cpu_free(KoptDevice *, void *memory) { free(memory); }

static bool cpu_upload(KoptDevice *, void *to, const void *from, size_t bytes, KoptError *) {
  memcpy(to, from, bytes);
  return true;
}

static bool cpu_download(KoptDevice *device, void *, void *to, const void *from, size_t bytes,
                         KoptError *error) {
  return cpu_upload(device, to, from, bytes, error);
}

/* Threads, which belong to the process and not to a device */

static pthread_once_t threads_prepared = PTHREAD_ONCE_INIT;
static pthread_key_t scratch_key;

/* A child would wait for workers that it does not have. Both sides start new ones when needed. */
static void stop_workers() { omp_pause_resource_all(omp_pause_soft); }

static void prepare_threads() {
  pthread_key_create(&scratch_key, free);
  pthread_atfork(stop_workers, nullptr, nullptr);
}

int prepare_workers() {
  pthread_once(&threads_prepared, prepare_threads);
  return usable_cpus();
}

typedef struct {
  size_t bytes;
  alignas(LOCAL_ALIGNMENT) char data[];
} Scratch;

static void *scratch_of_thread(size_t bytes) {
  Scratch *scratch = pthread_getspecific(scratch_key);
  if (scratch && scratch->bytes >= bytes)
    return scratch->data;
  free(scratch);
  scratch = allocate_pages(sizeof *scratch + bytes, nullptr);
  pthread_setspecific(scratch_key, scratch);
  if (!scratch)
    return nullptr;
  scratch->bytes = bytes;
  return scratch->data;
}

typedef struct {
  const KernelInfo *kernel;
  const uint64_t *arguments;
  atomic_bool starved;
} Launch;

static void run_range(void *closure, int64_t first, int64_t end) {
  Launch *launch = closure;
  size_t local_bytes = (size_t)launch->kernel->local_bytes;
  void *local = local_bytes ? scratch_of_thread(local_bytes) : nullptr;
  if (local_bytes && !local)
    launch->starved = true;
  else
    ((CpuKernel *)launch->kernel->code)(launch->arguments, first, end, local);
}

/* A thread's part of a launch. Each has a cache line of its own. */
typedef struct {
  alignas(LINE_BYTES) _Atomic(int64_t) next;
  int64_t end;
} Share;

/* Ranges get shorter towards the end, so that the threads finish together. */
static void run_share(Launch *launch, Share *share) {
  int64_t first = atomic_load_explicit(&share->next, memory_order_relaxed);
  while (first < share->end) {
    int64_t end = first + 1 + (share->end - first - 1) / RANGES_IN_REST;
    if (atomic_compare_exchange_weak(&share->next, &first, end)) {
      run_range(launch, first, end);
      first = end;
    }
  }
}

/* Each thread starts on a share of its own, so it finds what the last kernel left in its cache, and
 * what its last workgroup has prefetched. Then it helps the others. The team's size never depends
 * on the launch, since OpenMP ends the workers that a team lacks. */
static void run_on_workers(const CpuDevice *device, int64_t count, Launch *launch) {
  int threads = omp_get_max_threads() < device->threads ? omp_get_max_threads() : device->threads;
  int parts = threads < MOST_SHARES ? threads : MOST_SHARES;
  Share shares[parts];
  for (int64_t i = 0, first = 0; i < parts; first = shares[i++].end) {
    atomic_init(&shares[i].next, first);
    shares[i].end = first + count / parts + (i < count % parts);
  }
#pragma omp parallel num_threads(threads)
  for (int i = 0, own = omp_get_thread_num(); i < parts; i++)
    run_share(launch, &shares[(own + i) % parts]);
}

static bool cpu_launch(Queue *queue, KoptInstance *instance, int kernel, int64_t workgroups,
                       const uint64_t *arguments, KoptError *error) {
  const KoptCallOptions *options = queue->options;
  Launch launch = {&instance->artifact->kernels[kernel], arguments, false};
  if (workgroups == 1)
    run_range(&launch, 0, 1);
  else if (options->parallel_for)
    options->parallel_for(options->user, workgroups, run_range, &launch);
  else
    run_on_workers((CpuDevice *)queue->device, workgroups, &launch);
  return !launch.starved || runtime_error(error, "out of memory for a kernel's local buffers");
}

/* Nothing is ever queued, so the rest only keeps time. */

static int64_t nanoseconds() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool cpu_begin(Queue *queue, KoptError *) {
  if (queue->seconds)
    queue->state[0].number = nanoseconds();
  return true;
}

static bool cpu_end(Queue *queue, KoptError *) {
  if (queue->seconds)
    *queue->seconds = 1e-9 * (double)(nanoseconds() - queue->state[0].number);
  return true;
}

static bool cpu_flush(Queue *, KoptError *) { return true; }

static bool cpu_wait(KoptDevice *, void *, KoptError *) { return true; }

static bool cpu_load(KoptInstance *, KoptError *) { return true; }

static void cpu_unload(KoptInstance *) {}

static void cpu_close(KoptDevice *device) { free(device); }

static const Driver cpu_driver = {
    .close = cpu_close,
    .allocate = cpu_allocate,
    .free = cpu_free,
    .upload = cpu_upload,
    .download = cpu_download,
    .wait = cpu_wait,
    .load = cpu_load,
    .unload = cpu_unload,
    .begin = cpu_begin,
    .launch = cpu_launch,
    .flush = cpu_flush,
    .end = cpu_end,
};

KoptDevice *open_cpu_device(int ordinal, KoptError *error) {
  CpuDevice *device = allocate_pages(sizeof *device, error);
  if (!device)
    return nullptr;
  *device = (CpuDevice){{&cpu_driver, {kDLCPU, ordinal}}, prepare_workers()};
  return &device->base;
}
