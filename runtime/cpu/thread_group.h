#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace graphtap {

// The threads that one op runs on. They come from a budget of one for each core, which the whole
// process shares: an op that is small, or that finds the cores busy, gets only its own thread.
class ThreadGroup {
 public:
  // `limit` is SessionOptions::threads. `work` counts simple operations on one element; a
  // multiply-add in a matrix product is about a sixteenth of one.
  ThreadGroup(int limit, int64_t work);
  ThreadGroup() = default;  // This group has only the calling thread.
  ThreadGroup(const ThreadGroup&) = delete;
  ~ThreadGroup();

  // From now on the calling thread's ops get no other thread, and take none from the budget. This
  // is for work that must not slow any other.
  static void KeepThisThreadAlone();

  // Returns how many of this thread's ops would otherwise have asked for more threads.
  static uint64_t CountOpsKeptAlone();

  int size() const { return size_; }

  // Splits [0, count) evenly, and calls `visit` with one part on each thread. `visit` must not
  // throw, or allocate tensors.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t begin, int64_t end)> visit) const;

  // Does the same, and also tells `visit` which of the size() threads it is on.
  void ParallelForWithThreadIndex(
      int64_t count,
      absl::FunctionRef<void(int64_t begin, int64_t end, int thread_index)> visit) const;

  // Makes OpenMP code that this thread calls next, such as oneDNN's, use this group's threads.
  void ConfigureOpenMp() const;

  // Tells whether this thread, or a group that it leads, has overflowed or made a NaN since the
  // watch began. It may raise a false alarm, but it never misses one.
  class FloatExceptionWatch {
   public:
    FloatExceptionWatch();
    FloatExceptionWatch(const FloatExceptionWatch&) = delete;
    ~FloatExceptionWatch();

    bool has_seen_exception() const;

   private:
    friend class ThreadGroup;
    int thread_count_ = 1;  // This is the size of the largest group so far.
  };

 private:
  int size_ = 1;
  bool is_counted_ = false;
};

}  // namespace graphtap
