# `cpack` in the build directory makes the Debian packages: graphtap, graphtap-cuda if the plugin is
# built, and libgraphtap-dev with all that is in no named component. The components here have fixed
# paths, so `cmake --install` leaves them out.

add_subdirectory(archive)

set(root ${PROJECT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})
set(service COMPONENT service EXCLUDE_FROM_ALL)
set(doc share/doc/graphtap)

# The man pages are made as they are installed, so that an ordinary build neither runs the programs
# nor needs gzip.
foreach(component service devdocs)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${CMAKE_CURRENT_SOURCE_DIR}/make-docs]]
                                [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY}]] [[${made}]] ${PROJECT_VERSION})"
          COMPONENT ${component} EXCLUDE_FROM_ALL)
endforeach()
install(DIRECTORY ${made}/man DESTINATION share ${service})
install(FILES ${made}/changelog.gz debian/copyright ${root}/README.md ${root}/CHANGELOG.md
        DESTINATION ${doc} ${service})
install(FILES ${made}/changelog.gz debian/copyright DESTINATION share/doc/libgraphtap-dev
        COMPONENT devdocs EXCLUDE_FROM_ALL)
install(FILES /usr/share/doc/libjs-dygraphs/copyright DESTINATION ${doc} RENAME copyright.dygraphs ${service})
# These may be linked statically.
set(linked abseil c-ares grpc protobuf re2)
set(their_packages libabsl-dev libc-ares-dev libgrpc-dev libprotobuf-dev libre2-dev)
foreach(name package IN ZIP_LISTS linked their_packages)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${doc} RENAME copyright.${name} ${service})
endforeach()
install(DIRECTORY ${root}/docs/ DESTINATION ${doc} ${service})
install(DIRECTORY ${root}/conf/ DESTINATION ${doc}/examples ${service}
        REGEX "/(logs|reviews-logs|case|refund)$" EXCLUDE PATTERN system.toml EXCLUDE)
install(FILES ${root}/systemd/gpu.conf DESTINATION ${doc}/examples ${service})

install(FILES ${root}/conf/system.toml DESTINATION /etc/graphtap RENAME graphtap.toml ${service})
install(FILES ${root}/systemd/graphtapd.service ${root}/systemd/graphtapd.socket
        DESTINATION lib/systemd/system ${service})
install(FILES ${root}/systemd/graphtap.sysusers DESTINATION lib/sysusers.d RENAME graphtap.conf ${service})
foreach(program graphtap graphtapd)
  install(FILES completions/graphtap.bash DESTINATION share/bash-completion/completions
          RENAME ${program} ${service})
endforeach()
install(FILES completions/graphtap.zsh DESTINATION share/zsh/vendor-completions RENAME _graphtap ${service})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "graphtap maintainers <graphtap@example.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "model server and flight recorder for tensor graphs")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME graphtap)
set(CPACK_DEBIAN_MAIN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see libcurl and OpenSSL, which are loaded when a bucket or TLS is first used.
string(JOIN ", " CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS "init-system-helpers (>= 1.61)" "libcurl4 (>= 7.87)"
       libssl3 "systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_MAIN_DESCRIPTION
    "graphtapd serves and runs TensorFlow models without TensorFlow. It records
their requests, prints, asserts and summaries in rotating files that
TensorBoard opens. The graphtap command follows, queries and charts them.")

# The libraries are static, so a program that uses them links all that they were built with.
file(STRINGS ${root}/scripts/packages.txt libraries REGEX "^(logs|runtime|build) +(lib[^ ]*|zlib1g)-dev ")
list(TRANSFORM libraries REPLACE "^[a-z]+ +([^ ]+).*" "\\1")
list(FILTER libraries EXCLUDE REGEX "boost|cli11|fmt|grpc|spdlog|toml")
list(JOIN libraries ", " libraries)
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libgraphtap-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "${libraries}, pkgconf")
set(CPACK_DEBIAN_DEV_DESCRIPTION
    "Static libraries, headers and a CMake package for C++ programs that write
or follow event logs, or run TensorFlow graphs.")

set(CPACK_DEBIAN_CUDA_PACKAGE_NAME graphtap-cuda)
set(CPACK_DEBIAN_CUDA_PACKAGE_SECTION contrib/science)
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "graphtap (= ${PROJECT_VERSION}), libabsl${absl_VERSION}")
set(CPACK_DEBIAN_CUDA_DESCRIPTION
    "The plugin that runs graphs on NVIDIA GPUs. It needs a driver for CUDA 13,
cuBLAS 13 and cuDNN 9, from NVIDIA.")

include(CPack)
foreach(component programs service)
  cpack_add_component(${component} GROUP main)
endforeach()
foreach(component Unspecified devdocs)
  cpack_add_component(${component} GROUP dev)
endforeach()
