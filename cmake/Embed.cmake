# Sets `out` to a C++ initializer of a string_view that holds `file`. The bytes are written as
# escapes, so that nothing in the file can be taken for code or for a preprocessor directive.
function(graphtap_embed file out)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(SIZE ${file} size)
  set(bytes "")
  # In some releases of CMake, the time of a replacement grows with the square of the text's length.
  foreach(offset RANGE 0 ${size} 1024)
    file(READ ${file} piece OFFSET ${offset} LIMIT 1024 HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" piece "${piece}")
    string(APPEND bytes "${piece}")
  endforeach()
  set(${out} "{\"${bytes}\", ${size}}" PARENT_SCOPE)
endfunction()
