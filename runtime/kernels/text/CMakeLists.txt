find_library(ICU_LIBRARY icuuc REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

target_sources(graphtap_runtime PRIVATE
  conversion_ops.cc cross_ops.cc ctc_op.cc farm_hash.cc hash_ops.cc hashes.cc regex_ops.cc rows.cc
  string_ops.cc strings.cc token_ops.cc unicode_ops.cc)
target_link_libraries(graphtap_runtime PRIVATE ${ICU_LIBRARY} ${RE2_LIBRARY})
