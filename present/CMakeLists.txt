find_package(fmt REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

graphtap_library(present INTERNAL
  SOURCES csv.cc daemon_status.cc describe.cc drift_json.cc drift_text.cc flight_records.cc
          json_line.cc long_csv.cc scalar_sample.cc stored_tensor.cc table.cc tensor_json.cc
          text_line.cc
  PUBLIC graphtap::proto graphtap::reader graphtap::tensor absl::str_format fmt::fmt-header-only)
target_include_directories(graphtap_present SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR})
