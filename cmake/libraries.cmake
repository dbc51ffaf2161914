# The three libraries: the compiler with its own MLIR, the compiler for a host's MLIR, and the
# runtime alone. Each holds the runtime, and shows only symbols that start with `kopt_`.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS dialects/*.c lib/*.c)
add_library(kopt_objects OBJECT ${sources})
target_include_directories(kopt_objects PUBLIC include lib dialects)
target_include_directories(kopt_objects SYSTEM PUBLIC ${LLVM_ROOT}/include)
target_compile_options(kopt_objects PRIVATE -fopenmp)
set_source_files_properties(lib/api/program.c PROPERTIES
                            COMPILE_DEFINITIONS KOPT_VERSION="${PROJECT_VERSION}")
# Applications ship the runtime, so it is built for size.
file(GLOB runtime_sources CONFIGURE_DEPENDS lib/runtime/*.c)
set_source_files_properties(${runtime_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
set(objects $<TARGET_OBJECTS:kopt_objects>)

# A handle from another copy of MLIR would crash this one, so kopt/mlir.h is left out.
add_library(kopt_compiler SHARED $<FILTER:${objects},EXCLUDE,/lib/api/mlir\\.c>)
set_target_properties(kopt_compiler PROPERTIES OUTPUT_NAME kopt LINKER_LANGUAGE C)
target_link_libraries(kopt_compiler PRIVATE kopt_dependencies)
target_link_options(kopt_compiler PRIVATE LINKER:-Bsymbolic,-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

# An archive of one object, in which the internal names have become local.
function(add_sealed_library target name members)
  set(sealed ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${sealed} DEPENDS kopt_objects "${members}" COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CMAKE_LINKER} -r -o ${sealed} "${members}" ${ARGN}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=kopt_* ${sealed})
  add_library(${target} STATIC ${sealed})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
endfunction()

add_sealed_library(kopt_static kopt_static ${objects} ${JANSSON})
add_sealed_library(kopt_runtime kopt_runtime
                   "$<TARGET_OBJECTS:kopt_objects,SOURCE_FILES:${runtime_sources}>")

# libgomp.a cannot go into a shared library.
set(openmp $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,-l:libgomp.a,-lgomp>)
target_link_libraries(kopt_runtime INTERFACE ${openmp} m)
target_link_libraries(kopt_static INTERFACE ${spirv_cross} ${openmp} stdc++ m)

# The cache knows a compiler by its build id, which not every GCC asks for.
target_link_options(kopt_dependencies INTERFACE LINKER:--build-id)
target_link_options(kopt_static INTERFACE LINKER:--build-id)

foreach(library compiler static runtime mlir)
  add_library(Kopt::${library} ALIAS kopt_${library})
  set_target_properties(kopt_${library} PROPERTIES EXPORT_NAME ${library})
  target_include_directories(kopt_${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endforeach()
