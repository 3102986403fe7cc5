# Compiler settings for every target, and the functions that declare one.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON) # Several times faster; see Unity.cmake.
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
# GCC 12 gives these warnings for correct code of Abseil and libstdc++. clang-tidy looks for the
# real faults.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized;-Wno-restrict>"
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overflow>")
# GCC also takes each file of a unity build for a header.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
# GCC spends a seventh of its time collecting garbage, unless it may first use 1 GiB.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>")
add_link_options(LINKER:--as-needed)
if(GRAPHTAP_SANITIZE)
  add_compile_options(-fsanitize=${GRAPHTAP_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GRAPHTAP_SANITIZE})
  # With this macro, protobuf's headers lay out maps in another way than Debian's library does.
  add_compile_options(-U__SANITIZE_THREAD__)
else()
  add_compile_options(-ffunction-sections) # The linker can then drop each one that is not called.
endif()
if(GRAPHTAP_SANITIZE MATCHES address)
  add_compile_options(--include=${PROJECT_SOURCE_DIR}/tests/support/unsanitized_abseil.h)
endif()
if(GRAPHTAP_SANITIZE MATCHES fuzzer)
  add_compile_options(-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)

# Declares graphtap::NAME. Users see only its include/ folder. Our own code also reaches private
# headers, by their path from the root. An INTERNAL library is not installed.
function(graphtap_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INTERNAL" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(graphtap_${name} STATIC ${arg_SOURCES})
  add_library(graphtap::${name} ALIAS graphtap_${name})
  target_compile_features(graphtap_${name} PUBLIC cxx_std_20)
  target_include_directories(graphtap_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(graphtap_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
  target_link_libraries(graphtap_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(NOT arg_INTERNAL)
    set_target_properties(graphtap_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS graphtap_${name} EXPORT graphtap INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()

function(graphtap_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_compile_definitions(${name} PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()

# For each further argument NAME, compiles schema/NAME.proto into `target`, which gains NAME.pb.h.
function(graphtap_add_schemas target)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  list(TRANSFORM ARGN REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/schema/\\0.proto" OUTPUT_VARIABLE schemas)
  list(TRANSFORM ARGN REPLACE ".+" "${generated}/\\0.pb.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN REPLACE ".+" "${generated}/\\0.pb.h" OUTPUT_VARIABLE headers)
  add_custom_command(OUTPUT ${sources} ${headers} DEPENDS ${schemas} VERBATIM
    COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}/schema
            -I${PROJECT_SOURCE_DIR}/proto/schema ${schemas})
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
endfunction()
