find_package(GIF 5.1 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

target_sources(graphtap_runtime PRIVATE
  audio_ops.cc bmp.cc gif.cc image_file_ops.cc image_files.cc jpeg_errors.cc jpeg_reading.cc
  jpeg_writing.cc png.cc wav_op.cc)
target_link_libraries(graphtap_runtime PRIVATE GIF::GIF JPEG::JPEG PNG::PNG)
