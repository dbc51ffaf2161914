/* run_ahead CONSTANTS ARGUMENT... RESULT...: calls `main` of the object that it is linked with, on
 * files of raw elements. It takes static shapes only. run_ahead.py builds and drives it. */
#include <kopt/runtime.h>

#include <stdio.h>
#include <stdlib.h>

enum { MAX_TENSORS = 1024 };

extern const KoptArtifact ARTIFACT;
static KoptError error = {"cannot read or write a file"};

static void require(bool ok) {
  if (ok)
    return;
  fprintf(stderr, "error: %s\n", error.message);
  exit(1);
}

static size_t bytes_of(const KoptParameter *parameter) {
  size_t bytes = parameter->dtype.bits / 8;
  for (int i = 0; i < parameter->rank; i++)
    bytes *= (size_t)parameter->shape[i];
  return bytes;
}

static void *allocate(void *device, int, size_t bytes) {
  return kopt_device_allocate(device, bytes, &error);
}

static void transfer(KoptDevice *device, void *data, size_t bytes, const char *path, bool in) {
  FILE *file = fopen(path, in ? "rb" : "wb");
  void *host = malloc(bytes + 1);
  require(file && host);
  if (in)
    require(fread(host, 1, bytes, file) == bytes &&
            kopt_device_upload(device, data, host, bytes, &error));
  else
    require(kopt_device_download(device, host, data, bytes, &error) &&
            fwrite(host, 1, bytes, file) == bytes);
  free(host);
  require(fclose(file) == 0);
}

int main(int count, char **words) {
  int function = kopt_artifact_find(&ARTIFACT, "main");
  const KoptSignature *signature = kopt_artifact_signature(&ARTIFACT, function);
  int inputs = signature ? signature->argument_count : 0, total = count - 2;
  require(signature && total == inputs + signature->result_count && total <= MAX_TENSORS);
  DLDevice id = {kopt_artifact_device_type(&ARTIFACT), 0};
  KoptDevice *device = kopt_device_open(id, &error);
  KoptInstance *instance =
      device ? kopt_instance_create(&ARTIFACT, device, words[1], &error) : nullptr;
  require(instance);

  static DLTensor tensors[MAX_TENSORS];
  for (int i = 0; i < total; i++) {
    const KoptParameter *p =
        i < inputs ? &signature->arguments[i] : &signature->results[i - inputs];
    tensors[i] = (DLTensor){allocate(device, i, bytes_of(p)), id, p->rank, p->dtype,
                            .shape = (int64_t *)p->shape};
    if (i < inputs)
      transfer(device, tensors[i].data, bytes_of(p), words[2 + i], true);
  }
  KoptCallOptions options = {.allocate = allocate, .user = device};
  require(kopt_call(instance, function, tensors, inputs, tensors + inputs, total - inputs, &options,
                    &error) &&
          kopt_wait(instance, nullptr, &error));
  for (int i = inputs; i < total; i++) {
    const KoptParameter *p = &signature->results[i - inputs];
    transfer(device, tensors[i].data, bytes_of(p), words[2 + i], false);
    printf("%s", p->element);
    for (int axis = 0; axis < p->rank; axis++)
      printf(" %ld", p->shape[axis]);
    putchar('\n');
  }
}
