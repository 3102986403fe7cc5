#pragma once

#include "daemon/messages/kserve/infer.h"
#include "daemon/protocols/kserve_info.h"

namespace graphtap {

// The part of a KServe infer call that does not depend on how it came. `Transport` is an Exchange
// that holds the message and sends the reply.
template <typename Transport>
class InferExchange : public Transport {
 public:
  // An id that came in a header counts for more than the one in the message.
  template <typename... Arguments>
  InferExchange(std::string model, std::optional<int64_t> version, bool is_id_given,
                Arguments&&... arguments)
      : Transport(std::forward<Arguments>(arguments)...),
        model_name_(std::move(model)),
        version_(version),
        is_id_given_(is_id_given) {}

  absl::StatusOr<Call> Parse(const JobConfig& job) final {
    model_ = &TritonModelOf(job);
    ASSIGN_OR_RETURN(request_, ParseRequest());
    Call call = request_->ToCall(*model_);
    if (is_id_given_) call.id.clear();
    options_ = std::move(request_->options);
    return call;
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                           const Ports& required) const final {
    return request_->FindGiven(optional, required);
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const final {
    return request_->ReadInputs(ports, *model_);
  }

  absl::Status EncodeOutputs(const Answer& answer) final {
    ASSIGN_OR_RETURN(const std::vector<InferOutput> outputs,
                     options_.SelectOutputs(answer, *model_));
    return EncodeReply(answer, options_.id, outputs);
  }

  void ReleaseMessage() final {
    request_.reset();
    Transport::ReleaseMessage();
  }

 protected:
  virtual absl::StatusOr<InferRequest> ParseRequest() = 0;
  virtual absl::Status EncodeReply(const Answer& answer, absl::string_view id,
                                   std::span<const InferOutput> outputs) = 0;

  // Returns `status` in the words that KServe's clients know. Before a request has been parsed, the
  // only thing that can be missing is its model.
  absl::Status Reword(const absl::Status& status) const {
    return model_ == nullptr && absl::IsNotFound(status) ? UnknownModel(model_name_, version_)
                                                         : status;
  }

 private:
  const std::string model_name_;
  const std::optional<int64_t> version_;
  const bool is_id_given_;
  const TritonModel* model_ = nullptr;
  std::optional<InferRequest> request_;
  InferOptions options_;
};

}  // namespace graphtap
