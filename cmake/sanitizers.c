/* Linked into each program of a build with sanitizers. */

/* LeakSanitizer crashes on the thread-local storage of libraries that are opened at run time. */
const char *__asan_default_options() { return "intercept_tls_get_addr=0"; }

/* What lavapipe and its LLVM allocate for themselves, and never free. */
const char *__lsan_default_suppressions() { return "leak:libvulkan_lvp\nleak:libLLVM\n"; }
const char *__lsan_default_options() { return "print_suppressions=0"; }

/* Libraries stay loaded, so that a report can still name them. */
int dlclose(void *library) { return library ? 0 : -1; }

/* MLIR is not instrumented, so the guards on its local statics cannot be seen, and reading one of
 * them through the C library would look like a race. */
const char *__tsan_default_options() {
  return "intercept_intrin=0:intercept_memcmp=0:intercept_strlen=0";
}
