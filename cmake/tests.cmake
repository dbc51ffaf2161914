# `check-kopt` runs the lit suites. Each C file in test/unit is a program among them, which sees
# the library's internals.

add_custom_target(test-programs)
add_dependencies(test-programs ${tools} kopt_static kopt_runtime)
file(GLOB units CONFIGURE_DEPENDS test/unit/*.c)
foreach(source ${units})
  cmake_path(GET source STEM name)
  add_executable(unit-${name} EXCLUDE_FROM_ALL ${source} ${sanitizer_hooks})
  set_target_properties(unit-${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY unit)
  target_link_libraries(unit-${name} PRIVATE kopt_objects kopt_dependencies)
  add_dependencies(test-programs unit-${name})
endforeach()

add_executable(call-overhead EXCLUDE_FROM_ALL test/bench/call_overhead.c)
target_link_libraries(call-overhead PRIVATE kopt_objects kopt_dependencies)
add_dependencies(test-programs call-overhead)

file(CONFIGURE OUTPUT test/lit.site.cfg.py CONTENT [[
config.build_dir = r"@PROJECT_BINARY_DIR@"
config.llvm_dir = r"@LLVM_ROOT@"
config.sanitizers = "@KOPT_SANITIZE@"
lit_config.load_config(config, r"@PROJECT_SOURCE_DIR@/test/lit.cfg.py")
]] @ONLY)
add_custom_target(check-kopt USES_TERMINAL
                  COMMAND ${LLVM_ROOT}/bin/lit -sv ${PROJECT_BINARY_DIR}/test)
add_dependencies(check-kopt test-programs)
