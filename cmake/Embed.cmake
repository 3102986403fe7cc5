# Sets `out` to a C++ initializer of a string_view that holds `file`. The bytes are written as
# escapes, so that nothing in the file can be taken for code or for a preprocessor directive.
function(graphtap_embed file out)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(SIZE ${file} size)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
  set(${out} "{\"${bytes}\", ${size}}" PARENT_SCOPE)
endfunction()
