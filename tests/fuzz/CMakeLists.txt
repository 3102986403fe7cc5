# Every build compiles it. Only the fuzz preset, which uses Clang, can link it.
add_library(reader_fuzzer_code OBJECT reader_fuzzer.cc)
target_include_directories(reader_fuzzer_code PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(reader_fuzzer_code PUBLIC graphtap::reader)

if(GRAPHTAP_SANITIZE MATCHES fuzzer)
  graphtap_program(reader_fuzzer
    SOURCES ../support/memory_file_system.cc
    LIBRARIES reader_fuzzer_code)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
