/* MLIR, LLVM and the library's arenas abort when an allocation fails, since nothing can be unwound
 * through them, and MLIR uses some allocations unchecked. A tool owns its process, and can turn
 * either into an error. Any other crash takes its course. */
#include "memory.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { AMPLE_BYTES = 256 << 20 };

static bool say(const char *text) { return write(STDERR_FILENO, text, strlen(text)) > 0; }

/* Not every allocator leaves its reason in errno. */
static bool is_memory_short() {
  return errno == ENOMEM || mmap(nullptr, AMPLE_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

static void on_crash(int) {
  if (!is_memory_short())
    return;
  if (say(program_invocation_short_name))
    say(": error: the compiler ran out of memory\n");
  _exit(1);
}

void exit_when_out_of_memory() {
  struct sigaction once = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
  sigaction(SIGABRT, &once, nullptr);
  sigaction(SIGSEGV, &once, nullptr);
}
