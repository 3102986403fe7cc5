# A program starts sooner, and holds less memory, with fewer shared libraries: each one is opened,
# mapped, and searched for every symbol. So the programs take Abseil, protobuf, RE2 and gRPC from
# their static archives. The libraries' own targets are left alone, because Debian's archives are not
# position-independent and so cannot go into a plugin.

include(CheckCXXSourceCompiles)
include(CMakePushCheckState)

option(GRAPHTAP_STATIC_DEPENDENCIES
       "Link Abseil, protobuf, RE2 and gRPC into the programs, where all have archives" ON)

# Sets `out` to the archives that lie beside the shared libraries, or to nothing if any is missing.
function(graphtap_find_archives out)
  set(${out} "" PARENT_SCOPE)
  # Newer releases of these two depend on further libraries, whose archives would be needed too.
  if(NOT RE2_LIBRARY OR NOT Protobuf_LIBRARY_RELEASE OR Protobuf_VERSION VERSION_GREATER_EQUAL 3.22)
    return()
  endif()
  get_target_property(abseil absl::base LOCATION)
  set(shared ${abseil} ${Protobuf_LIBRARY_RELEASE} ${RE2_LIBRARY})
  if(GRPC_LIBRARY)
    cmake_path(GET GRPC_LIBRARY PARENT_PATH directory)
    list(APPEND shared ${GRPC_LIBRARY} ${GPR_LIBRARY} ${directory}/libaddress_sorting.so
         ${directory}/libcares.so ${directory}/libupb.so)
  endif()
  list(TRANSFORM shared REPLACE "\\.so[.0-9]*$" ".a" OUTPUT_VARIABLE archives)
  foreach(archive IN LISTS archives)
    if(NOT EXISTS ${archive})
      return()
    endif()
  endforeach()
  cmake_path(GET abseil PARENT_PATH directory)
  file(GLOB rest_of_abseil ${directory}/libabsl_*.a)
  set(${out} ${archives} ${rest_of_abseil} PARENT_SCOPE)
endfunction()

# Sets `out` to the files of all of our own libraries that `target` needs, directly or not.
function(graphtap_list_own_libraries target out)
  set(files "")
  get_target_property(libraries ${target} LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^graphtap::")
  foreach(library IN LISTS libraries)
    graphtap_list_own_libraries(${library} below)
    list(APPEND files $<TARGET_FILE:${library}> ${below})
  endforeach()
  list(REMOVE_DUPLICATES files)
  set(${out} ${files} PARENT_SCOPE)
endfunction()

# Puts our libraries and the archives in one group at the front of the link line. The group settles
# every symbol that it can, so --as-needed drops the shared libraries that follow it. A program must
# not link another shared library that uses one of these, or it would hold two copies.
function(graphtap_link_archives program archives)
  graphtap_list_own_libraries(${program} own)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  set_property(TARGET ${program} PROPERTY LINK_LIBRARIES
               -Wl,--start-group ${own} ${archives} -Wl,--end-group ${libraries})
endfunction()

# Packed relocations save 200 KiB, but the loader reads them only from glibc 2.36 on.
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
check_cxx_source_compiles("#include <features.h>
                           int main() { static_assert(__GLIBC_PREREQ(2, 36), \"\"); }"
                          GRAPHTAP_CAN_PACK_RELOCATIONS)
cmake_pop_check_state()

set(archives "")
if(GRAPHTAP_STATIC_DEPENDENCIES AND NOT GRAPHTAP_SANITIZE)
  graphtap_find_archives(archives)
  if(NOT archives)
    message(STATUS "The programs will load Abseil, protobuf, RE2 and gRPC as shared libraries")
  endif()
endif()
# The benchmark's peer gets gRPC in the same way as the daemon does.
foreach(program graphtap graphtap_models graphtapd grpc_echo)
  if(TARGET ${program} AND archives)
    graphtap_link_archives(${program} "${archives}")
    target_link_options(${program} PRIVATE LINKER:--gc-sections
                        $<$<BOOL:${GRAPHTAP_CAN_PACK_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)
  endif()
endforeach()
