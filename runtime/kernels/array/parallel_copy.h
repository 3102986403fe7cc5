#pragma once

#include "runtime/cpu/thread_group.h"
#include "runtime/tensor/copy.h"

namespace graphtap {

// Returns the work of filling `to` by copying, as ThreadGroup counts it. Strings take memory, which
// only the step's own thread may do.
inline int64_t CopyWork(const Tensor& to) {
  return IsPlainData(to.dtype()) && !to.on_device() ? to.size() / 2 : 0;
}

// A BlockCopier whose threads share the block's first axis that has more than one element.
struct ParallelCopier {
  void operator()(const Shape& shape, const Tensor& from, const View& from_view, Tensor& to,
                  const View& to_view) const {
    const ThreadGroup workers(threads, CopyWork(to));
    const size_t axis =
        std::ranges::find_if(shape, [](int64_t size) { return size > 1; }) - shape.begin();
    if (workers.size() == 1 || axis == shape.size())
      return CopyBlock(shape, from, from_view, to, to_view);
    workers.ParallelFor(shape[axis], [&](int64_t begin, int64_t end) {
      Shape part = shape;
      part[axis] = end - begin;
      const auto moved = [&](const View& view) {
        return View{view.offset + begin * view.strides[axis], view.strides};
      };
      CopyBlock(part, from, moved(from_view), to, moved(to_view));
    });
  }

  int threads = 1;
};

}  // namespace graphtap
