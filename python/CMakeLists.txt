if(SKBUILD)
  set(required REQUIRED)
endif()
find_package(Python 3.10 ${required} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 CONFIG ${required})
endif()
if(NOT pybind11_FOUND)
  return()
endif()

Python_add_library(graphtap_python MODULE WITH_SOABI
  native/errors.cc native/module.cc native/reading.cc native/writing.cc)
target_include_directories(graphtap_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(graphtap_python PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")
target_link_libraries(graphtap_python PRIVATE
  graphtap::present graphtap::store graphtap::writer pybind11::headers)
set_target_properties(graphtap_python PROPERTIES OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden
                                                 SKIP_BUILD_RPATH ON)
target_link_options(graphtap_python PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  set(prefix graphtap-)
  target_compile_definitions(graphtap_store PRIVATE GRAPHTAP_LIBRARY_PREFIX="${prefix}")
  find_package(CURL REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  install(TARGETS graphtap_python DESTINATION graphtap COMPONENT python)
  install(CODE "set(built \"$<TARGET_FILE:graphtap_python>\")
                set(opened_later \"$<TARGET_FILE:CURL::libcurl>\" \"$<TARGET_FILE:OpenSSL::Crypto>\")
                set(prefix ${prefix})
                set(patchelf \"${PATCHELF}\")
                include(\"${CMAKE_CURRENT_SOURCE_DIR}/BundleLibraries.cmake\")"
          COMPONENT python)
endif()
