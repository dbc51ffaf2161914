# `cmake --install` and CPack. The component `programs` is the shared library and the tools, and
# `development` is the rest. What is installed can be moved to another prefix.

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Kopt)

install(TARGETS kopt_compiler ${tools} EXPORT Kopt COMPONENT programs)
install(TARGETS kopt_static kopt_runtime kopt_mlir EXPORT Kopt COMPONENT development)
install(DIRECTORY include/kopt DESTINATION include COMPONENT development)
install(DIRECTORY docs/ DESTINATION share/doc/kopt COMPONENT development)

install(EXPORT Kopt NAMESPACE Kopt:: FILE KoptTargets.cmake DESTINATION ${package}
        COMPONENT development)
write_basic_package_version_file(KoptConfigVersion.cmake COMPATIBILITY SemanticVersion)
install(FILES cmake/KoptConfig.cmake cmake/KoptCompile.cmake
        ${PROJECT_BINARY_DIR}/KoptConfigVersion.cmake DESTINATION ${package} COMPONENT development)

function(install_pkg_config name summary libraries)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE up
             BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  configure_file(cmake/kopt.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT development)
endfunction()
install_pkg_config(kopt "${PROJECT_DESCRIPTION}" "-lkopt")
install_pkg_config(kopt-runtime "Runs what kopt compiled" "-lkopt_runtime -l:libgomp.a -lm")

set(CPACK_PACKAGE_NAME kopt)
set(CPACK_PACKAGE_CONTACT "The kopt developers")
set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libstdc++6, libgomp1, zlib1g, libzstd1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdlpack-dev)
include(CPack)
