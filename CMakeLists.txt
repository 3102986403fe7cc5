cmake_minimum_required(VERSION 3.25)
project(graphtap VERSION 0.1.0 LANGUAGES CXX)

option(GRAPHTAP_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHTAP_LOGS_ONLY "Build only the commands that read logs" OFF)
set(GRAPHTAP_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/Settings.cmake)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(runtime)
add_subdirectory(writer)
add_subdirectory(reader)
if(NOT GRAPHTAP_LOGS_ONLY)
  add_subdirectory(daemon)
endif()
add_subdirectory(cli)
if(GRAPHTAP_TESTS)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
