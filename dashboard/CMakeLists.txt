find_package(Boost 1.81 REQUIRED CONFIG)
find_path(DYGRAPHS_DIR dygraph.min.js PATHS ${CMAKE_PREFIX_PATH} ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES share/javascript/dygraphs lib/node_modules/dygraphs/dist)
if(NOT DYGRAPHS_DIR)
  message(FATAL_ERROR "The dashboard needs dygraphs 2.2. Install libjs-dygraphs, run `npm install "
                      "--global dygraphs`, or set DYGRAPHS_DIR to the folder of dygraph.min.js.")
endif()
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

# The page's files, and the chart library, become an initializer list of names and contents.
file(GLOB assets CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
list(APPEND assets ${DYGRAPHS_DIR}/dygraph.min.js)
set(entries "")
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  graphtap_embed(${asset} contents)
  string(APPEND entries "{\"${name}\", ${contents}},\n")
endforeach()
file(CONFIGURE OUTPUT web_assets.inc CONTENT "@entries@" @ONLY)

graphtap_library(dashboard INTERNAL
  SOURCES api.cc assets.cc chart_api.cc dashboard.cc drift_watch.cc event_streams.cc live_log.cc
          log_counters.cc metrics.cc parameters.cc query_pool.cc read_rights.cc standalone.cc
  PUBLIC graphtap::http graphtap::present
  PRIVATE Boost::headers PkgConfig::prometheus)
target_include_directories(graphtap_dashboard SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(assets.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
