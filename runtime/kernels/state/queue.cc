#include "runtime/kernels/state/queue.h"

#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

uint64_t CountBytes(const Queue::Element& element) {
  uint64_t bytes = 0;
  for (const Tensor& tensor : element) {
    bytes += sizeof(tensor) + tensor.bytes().size();
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  }
  return bytes;
}

}  // namespace

// Holds a caller's place in a wait list. The queue's mutex must be held when it begins and ends.
class Queue::Waiter {
 public:
  Waiter(Queue& queue, WaitList& list, int64_t count)
      : queue_(queue), list_(list), place_(list.insert(list.end(), count)) {
    queue_.changed_.SignalAll();
  }
  Waiter(const Waiter&) = delete;
  ~Waiter() {
    list_.erase(place_);
    queue_.changed_.SignalAll();
  }

  bool is_first() const { return place_ == list_.begin(); }

 private:
  Queue& queue_;
  WaitList& list_;
  const WaitList::iterator place_;
};

absl::Status Queue::WaitForChange(const KernelContext& context) {
  constexpr absl::Duration kPollInterval = absl::Milliseconds(10);
  RETURN_IF_ERROR(context.CheckNotStopped());
  changed_.WaitFor(mutex_, kPollInterval);
  return absl::OkStatus();
}

// A closed queue will never have more, once the enqueues that were waiting are done.
bool Queue::CanDequeue(int64_t count) const {
  return std::ssize(elements_) >= count || (is_closed_ && producers_.empty());
}

// A batch may be larger than the capacity, so the queue stretches for the first consumer.
bool Queue::HasRoom() const {
  return spec_.capacity < 0 ||
         std::ssize(elements_) <
             std::max(spec_.capacity, consumers_.empty() ? 0 : consumers_.front());
}

absl::Status Queue::Enqueue(const KernelContext& context, int64_t count,
                            absl::FunctionRef<absl::StatusOr<Element>(int64_t)> make) {
  if (count == 0) return absl::OkStatus();
  const MutexLock lock(mutex_);
  if (is_closed_) return absl::CancelledError(absl::StrCat("FIFOQueue '", name_, "' is closed."));
  const Waiter waiter(*this, producers_, count);
  for (int64_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    while (!cancels_producers_ && !(waiter.is_first() && HasRoom())) {
      RETURN_IF_ERROR(WaitForChange(context));
    }
    if (cancels_producers_) return absl::CancelledError("Enqueue operation was cancelled");
    ASSIGN_OR_RETURN(Element element, make(i));
    const uint64_t bytes = CountBytes(element);
    if (std::ssize(elements_) == kMaxElements || bytes_ + bytes > kMaxBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("FIFOQueue '", name_, "' may hold at most ",
                                                       kMaxElements, " elements and ",
                                                       FormatBytes(kMaxBytes)));
    }
    bytes_ += bytes;
    elements_.push_back(std::move(element));
    changed_.SignalAll();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Queue::Element>> Queue::Dequeue(const KernelContext& context,
                                                           int64_t count, int64_t at_least) {
  std::vector<Element> taken;
  if (count == 0) return taken;
  const MutexLock lock(mutex_);
  const Waiter waiter(*this, consumers_, count);
  RETURN_IF_ERROR(context.CheckNotStopped());
  while (!waiter.is_first() || !CanDequeue(count)) RETURN_IF_ERROR(WaitForChange(context));
  if (std::ssize(elements_) < at_least) {
    return absl::OutOfRangeError(
        absl::StrCat("FIFOQueue '", name_, "' is closed and has insufficient elements (requested ",
                     count, ", current size ", elements_.size(), ")"));
  }
  for (; std::ssize(taken) < count && !elements_.empty(); elements_.pop_front()) {
    bytes_ -= CountBytes(elements_.front());
    taken.push_back(std::move(elements_.front()));
  }
  return taken;
}

absl::Status Queue::Close(bool cancel_pending_enqueues) {
  const MutexLock lock(mutex_);
  if (is_closed_ && !cancel_pending_enqueues) {
    return absl::CancelledError(absl::StrCat("Queue '", name_, "' is already closed."));
  }
  is_closed_ = true;
  cancels_producers_ |= cancel_pending_enqueues;
  changed_.SignalAll();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Queue::Save() const {
  const MutexLock lock(mutex_);
  std::vector<Tensor> state = {Tensor::Scalar(is_closed_)};
  for (const Element& element : elements_) std::ranges::copy(element, std::back_inserter(state));
  return state;
}

absl::Status Queue::Restore(std::span<const Tensor> state) {
  const size_t width = spec_.dtypes.size();
  if (state.empty() || state[0].dtype() != DType::kBool || state[0].size() != 1 ||
      (state.size() - 1) % width != 0)
    return InvalidArgument("that is not the state of a queue with ", width, " component(s)");
  std::deque<Element> elements;
  uint64_t bytes = 0;
  for (std::span rest = state.subspan(1); !rest.empty(); rest = rest.subspan(width)) {
    for (size_t i = 0; i < width; ++i) {
      if (rest[i].dtype() != spec_.dtypes[i] ||
          !PartialShape{spec_.shapes[i]}.Admits(rest[i].shape()))
        return InvalidArgument("component ", i, " of an element does not fit the queue");
    }
    bytes +=
        CountBytes(elements.emplace_back(rest.begin(), rest.begin() + std::ssize(spec_.dtypes)));
  }
  const MutexLock lock(mutex_);
  elements_ = std::move(elements);
  bytes_ = bytes;
  is_closed_ = state[0].values<bool>()[0];
  changed_.SignalAll();
  return absl::OkStatus();
}

int32_t Queue::size() const {
  const MutexLock lock(mutex_);
  return static_cast<int32_t>(elements_.size());
}

bool Queue::is_closed() const {
  const MutexLock lock(mutex_);
  return is_closed_;
}

}  // namespace graphtap
