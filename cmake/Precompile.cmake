# Every file parses the same library headers, for about two seconds. They are precompiled for the
# targets with enough files to repay that. The linter does not use them, and so finds a missing
# #include.

foreach(target graphtap_runtime graphtap_daemon graphtap graphtap_models unit_tests)
  if(TARGET ${target})
    target_precompile_headers(${target} PRIVATE
      <complex> <condition_variable> <filesystem> <ranges> <thread>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
      <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
      <google/protobuf/map_field.h> <google/protobuf/message.h>)
    # Otherwise Clang may refuse, for its timestamps, a header that ccache hands back.
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
endforeach()
if(TARGET unit_tests)
  target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h>)
endif()
