target_sources(graphtap_runtime PRIVATE
  binary.cc families.cc file_access.cc indices.cc post_ops.cc reshape.cc)

add_subdirectory(array)
add_subdirectory(image)
add_subdirectory(lists)
add_subdirectory(quantize)
add_subdirectory(sparse)

add_subdirectory(control)
add_subdirectory(logging)
add_subdirectory(math)
add_subdirectory(matrix)
add_subdirectory(media)
add_subdirectory(nn)
add_subdirectory(onnx)
add_subdirectory(parsing)

add_subdirectory(random)
add_subdirectory(state)
add_subdirectory(summary)
add_subdirectory(text)
