# The examples, built against an installed kopt:
#
#   cmake -S docs/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples
#
# or with -DKOPT_REPOSITORY=URL, against one that is fetched and built along with them.
cmake_minimum_required(VERSION 4.4)
project(KoptExamples LANGUAGES C)
set(CMAKE_C_STANDARD 23)

if(KOPT_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Kopt GIT_REPOSITORY ${KOPT_REPOSITORY} GIT_TAG HEAD)
  FetchContent_MakeAvailable(Kopt)
elseif(NOT TARGET Kopt::compiler)
  find_package(Kopt 0.1 REQUIRED)
endif()

add_executable(arrays arrays.c)
target_link_libraries(arrays PRIVATE Kopt::compiler)

# Kopt::mlir stands for the host's own MLIR 22.
add_executable(host host.c)
target_link_libraries(host PRIVATE Kopt::static Kopt::mlir)

add_executable(ahead ahead.c)
kopt_compile(ahead classifier.mlir)
