#include "support/upstream.h"

#include <mlir-c/RegisterEverything.h>
#include <pthread.h>

void register_upstream_passes() {
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, mlirRegisterAllPasses);
}
