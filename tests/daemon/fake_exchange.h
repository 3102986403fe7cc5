#pragma once

#include <functional>
#include <future>

#include "daemon/serving/request.h"

namespace graphtap {

// A protocol with no wire format. A request is a vector of floats, and so is its reply.
class FakeExchange final : public Exchange {
 public:
  using Reply = absl::StatusOr<std::vector<float>>;

  // These run on the worker, and their errors fail the request.
  struct Hooks {
    std::function<absl::Status()> on_parse = absl::OkStatus;
    std::function<absl::Status()> on_encode = absl::OkStatus;
    Call call;
  };

  FakeExchange(std::vector<float> values, Hooks hooks)
      : values_(std::move(values)), hooks_(std::move(hooks)) {}

  std::shared_future<Reply> reply() { return reply_.get_future().share(); }

  const Api& api() const override { return api_; }

  absl::StatusOr<Call> Parse(const JobConfig& /*job*/) override {
    if (absl::Status status = hooks_.on_parse(); !status.ok()) return status;
    return hooks_.call;
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& /*optional*/,
                                           const Ports& /*required*/) const override {
    return Ports();
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& /*ports*/) const override {
    Tensor input = *Tensor::Allocate(DType::kFloat, {std::ssize(values_)});
    std::ranges::copy(values_, input.mutable_values<float>().begin());
    return std::vector{input};
  }

  absl::Status EncodeOutputs(const Answer& answer) override {
    const std::span<const float> output = answer.outputs[0].values<float>();
    values_.assign(output.begin(), output.end());
    return hooks_.on_encode();
  }

  void Finish(const absl::Status& status, const std::string& /*id*/) override {
    reply_.set_value(status.ok() ? Reply(values_) : status);
  }

  absl::string_view message() const override { return ""; }
  void ReleaseMessage() override {}
  int HttpStatus(const absl::Status& status) const override { return status.raw_code(); }

 private:
  const Api api_{"fake", "fake"};
  std::vector<float> values_;
  const Hooks hooks_;
  std::promise<Reply> reply_;
};

struct FakeRequest {
  std::unique_ptr<Request> request;
  std::shared_future<FakeExchange::Reply> reply;
};

inline FakeRequest MakeFakeRequest(std::string id, std::vector<float> values,
                                   FakeExchange::Hooks hooks = {}) {
  auto exchange = std::make_unique<FakeExchange>(std::move(values), std::move(hooks));
  FakeRequest fake{std::make_unique<Request>(), exchange->reply()};
  fake.request->id = std::move(id);
  fake.request->exchange = std::move(exchange);
  return fake;
}

}  // namespace graphtap
