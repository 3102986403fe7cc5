# From release 22, protobuf needs Abseil, which only its own CMake package knows. Earlier releases
# often come without that package, and CMake's module finds them.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
