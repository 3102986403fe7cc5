find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

# Joins runtime and writer. `graphtap run` uses it too.
graphtap_library(recorder INTERNAL
  SOURCES model.cc recorder.cc
  PUBLIC graphtap::runtime graphtap::writer
  PRIVATE graphtap::proto)

graphtap_library(config INTERNAL
  SOURCES config.cc config_table.cc
  PUBLIC graphtap::recorder
  PRIVATE tomlplusplus::tomlplusplus)

graphtap_program(graphtapd
  SOURCES daemon.cc job.cc main.cc throttled_log.cc
  LIBRARIES graphtap::config Boost::headers CLI11::CLI11 spdlog::spdlog)
