find_package(Eigen3 REQUIRED)

# Apart from the rest of the runtime, because the log commands save tensors too.
graphtap_library(tensor
  SOURCES buffer_pool.cc copy.cc dtype.cc npy.cc strided_walk.cc summarize.cc tensor.cc
          tensor_proto.cc
  PUBLIC graphtap::base absl::inlined_vector
  PRIVATE graphtap::proto $<BUILD_INTERFACE:Eigen3::Eigen> re2::re2)
target_include_directories(graphtap_tensor PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
