# A project of its own, as yours would be. graphtap's build compiles it too.
cmake_minimum_required(VERSION 3.25)
project(graphtap_examples CXX)

if(NOT TARGET graphtap::reader)
  find_package(graphtap REQUIRED)
endif()

add_executable(example_follow follow.cc)
target_link_libraries(example_follow PRIVATE graphtap::reader)

add_executable(example_train train.cc)
target_link_libraries(example_train PRIVATE graphtap::writer)
