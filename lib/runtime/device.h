/* What the runtime asks of a kind of device. Device memory is named by addresses to which offsets
 * may be added; a driver without real pointers makes them up. Any of these may be called from
 * several threads at once. */
#pragma once

#include "runtime/artifact.h"

/* The launches of one call, or of all the repeats of a timed one. */
typedef struct {
  KoptDevice *device;
  const KoptCallOptions *options; /* never NULL */
  double *seconds;                /* if not NULL, `end` waits and writes the time since `begin` */
  union {
    void *pointer;
    int64_t number;
  } state[4];          /* the driver's own, zeroed before `begin` */
  bool follows_launch; /* of the same call. Timed repeats overlap no more than real calls do. */
} Queue;

typedef struct {
  void (*close)(KoptDevice *device);
  void *(*allocate)(KoptDevice *device, size_t bytes, KoptError *error); /* bytes > 0 */
  void (*free)(KoptDevice *device, void *memory);
  /* These wait for the stream's earlier work, and for the copy. bytes > 0. */
  bool (*upload)(KoptDevice *device, void *to, const void *from, size_t bytes, KoptError *error);
  bool (*download)(KoptDevice *device, void *stream, void *to, const void *from, size_t bytes,
                   KoptError *error);
  bool (*wait)(KoptDevice *device, void *stream, KoptError *error);

  /* Makes the kernels ready to launch. On failure it leaves nothing to unload. If the artifact has
   * messages, it also sets `status` and `status_address`. */
  bool (*load)(KoptInstance *instance, KoptError *error);
  void (*unload)(KoptInstance *instance);

  /* Each `begin` that succeeds gets an `end`, which submits. Launches run in order, each seeing the
   * writes of those before it, also across queues of one stream. workgroups > 0. */
  bool (*begin)(Queue *queue, KoptError *error);
  bool (*launch)(Queue *queue, KoptInstance *instance, int kernel, int64_t workgroups,
                 const uint64_t *arguments, KoptError *error);
  /* Finishes the launches so far, so that the host can download, or free memory that they use. */
  bool (*flush)(Queue *queue, KoptError *error);
  bool (*end)(Queue *queue, KoptError *error);
} Driver;

/* A driver's own device structure starts with this. */
struct KoptDevice {
  const Driver *driver;
  DLDevice id;
};

struct KoptInstance {
  const KoptArtifact *artifact;
  KoptDevice *device;
  void *kernels;            /* the driver's own */
  _Atomic(int32_t) *status; /* a zeroed word that kernels write and the host can read, or NULL */
  void *status_address;     /* the same word, as a kernel's buffer */
  void *constants;          /* on the device */
  size_t mapped_bytes;      /* of `constants`, where the CPU reads them from a file */
};

KoptDevice *open_cpu_device(int ordinal, KoptError *error);
KoptDevice *open_cuda_device(int ordinal, KoptError *error);
KoptDevice *open_vulkan_device(int ordinal, KoptError *error);

/* Describes an error, if `error` is not NULL, and returns false. */
[[gnu::format(printf, 2, 3)]] bool runtime_error(KoptError *error, const char *pattern, ...);
/* As --target spells it. */
const char *device_name(DLDeviceType type);
/* That `function` is one of the artifact's. */
bool check_function(const KoptArtifact *artifact, int function, KoptError *error);
/* Fails with the message of a status word, unless that is 0. */
bool check_status(const KoptArtifact *artifact, int64_t status, KoptError *error);

/* Calls `load` for each kernel until one fails, on all cores if they have different code: a GPU's
 * driver takes far longer to compile them than kopt does. */
typedef bool KernelLoader(KoptInstance *instance, int kernel, KoptError *error);
bool load_each_kernel(KoptInstance *instance, KernelLoader *load, KoptError *error);

/* The CPUs that this process may use, by its affinity and its control group's quota. */
int usable_cpus();
/* Returns the same. Call it before using OpenMP's threads, so that they survive a fork. */
int prepare_workers();
/* Host memory for tensors, aligned to 256 bytes and in huge pages if it is large. `free` frees it.
 */
void *allocate_pages(size_t bytes, KoptError *error);
