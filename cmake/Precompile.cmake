# Every file parses the same library headers, for about two seconds. So they are precompiled, once
# for all the programs. The linter does not use them, and so finds a missing #include.

set(common_headers
  <complex> <condition_variable> <deque> <filesystem> <ranges> <set> <span> <thread>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
  <google/protobuf/map_field.h> <google/protobuf/message.h>)
# A precompiled header fits only code that has the same settings for threads and addresses. And
# Clang may refuse, for its timestamps, a header that ccache hands back.
set(common_options -pthread -fPIC "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

target_precompile_headers(graphtap_proto PRIVATE ${common_headers})
target_compile_options(graphtap_proto PRIVATE ${common_options})
foreach(target graphtap graphtapd graphtap_cli graphtap_daemon graphtap_dashboard graphtap_models
               graphtap_present graphtap_program graphtap_reader graphtap_recorder graphtap_messages
               graphtap_runtime graphtap_tensor graphtap_writer)
  if(TARGET ${target})
    target_precompile_headers(${target} REUSE_FROM graphtap_proto)
    target_compile_options(${target} PRIVATE ${common_options})
  endif()
endforeach()

# The tests are not optimised, so they need their own.
if(TARGET unit_tests)
  target_precompile_headers(unit_tests PRIVATE ${common_headers} <gmock/gmock.h>)
  target_compile_options(unit_tests PRIVATE ${common_options})
endif()
