// Everything that graphtap uses and that differs between oneDNN 2 and 3.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace graphtap::onednn {

using Arguments = std::unordered_map<int, dnnl::memory>;

// Returns the description of a `Primitive`. `problem` is the algorithm, layouts and window, in the
// order that both versions take them. A gradient also takes the forward description as its `hint`.
template <typename Primitive>
auto Describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
              const auto& problem, const auto&... hint) {
  using Description = Primitive::primitive_desc;
  return std::apply(
      [&](const auto&... parts) {
#if DNNL_VERSION_MAJOR >= 3
        return Description(engine, parts..., hint..., attributes);
#else
        return Description({parts...}, attributes, engine, hint...);
#endif
      },
      problem);
}

inline void AppendRelu(dnnl::post_ops& post_ops) {
#if DNNL_VERSION_MAJOR >= 3
  post_ops.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
#else
  post_ops.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
#endif
}

// The next two make an output of an int8 convolution `scales[channel] * (sum + bias)`. oneDNN 2
// takes the scales as it makes the code. oneDNN 3 takes them as it runs, and adds the bias last.

inline void DeclareScales([[maybe_unused]] const std::vector<float>& scales,
                          [[maybe_unused]] bool is_grouped, dnnl::primitive_attr& attributes) {
#if DNNL_VERSION_MAJOR >= 3
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, is_grouped ? 0b11 : 0b01);
#else
  attributes.set_output_scales(0b10, scales);
#endif
}

// `spare` has room for a float for each channel, and must last until the convolution has run.
inline void PassScales([[maybe_unused]] const std::vector<float>& scales,
                       [[maybe_unused]] std::span<float> spare,
                       [[maybe_unused]] Arguments& arguments) {
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::memory::desc layout({std::ssize(scales)}, dnnl::memory::data_type::f32,
                                  dnnl::memory::format_tag::x);
  arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = {
      layout, arguments.at(DNNL_ARG_SRC).get_engine(), const_cast<float*>(scales.data())};
  if (const auto bias = arguments.find(DNNL_ARG_BIAS); bias != arguments.end()) {
    const auto* const unscaled = static_cast<const float*>(bias->second.get_data_handle());
    for (size_t i = 0; i < scales.size(); ++i) spare[i] = unscaled[i] * scales[i];
    bias->second.set_data_handle(spare.data());
  }
#endif
}

}  // namespace graphtap::onednn
