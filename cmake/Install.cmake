# `cmake --install`: the programs, the libraries, their public headers, and find_package(graphtap).

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graphtap)
foreach(program graphtap graphtapd)
  if(TARGET ${program})
    install(TARGETS ${program} COMPONENT programs)
  endif()
endforeach()
if(TARGET graphtap_models)
  # graphtap looks for it relative to its own directory, so that an installation can be moved.
  cmake_path(SET libexec NORMALIZE ${CMAKE_INSTALL_BINDIR}/../libexec)
  install(TARGETS graphtap_models DESTINATION ${libexec} COMPONENT programs)
endif()
install(EXPORT graphtap NAMESPACE graphtap:: FILE graphtap-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(graphtap-config-version.cmake COMPATIBILITY AnyNewerVersion)
if(GRAPHTAP_LOGS_ONLY)
  list(REMOVE_ITEM libraries runtime)
endif()
configure_file(cmake/graphtap-config.cmake.in graphtap-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/graphtap-config.cmake ${PROJECT_BINARY_DIR}/graphtap-config-version.cmake
              cmake/Protobuf.cmake cmake/RE2.cmake
        DESTINATION ${package_dir})
