// What KServe's calls report of the server and its models, over HTTP and gRPC alike.
#pragma once

#include "daemon/messages/kserve/triton_model.h"
#include "daemon/protocols/catalog.h"

namespace graphtap {

inference::ServerMetadataResponse DescribeServer();

// With no version, both describe the latest.
absl::StatusOr<inference::ModelConfig> DescribeConfig(const Catalog& catalog,
                                                      const std::string& model,
                                                      std::optional<int64_t> version);
absl::StatusOr<inference::ModelMetadataResponse> DescribeModel(const Catalog& catalog,
                                                               const std::string& model,
                                                               std::optional<int64_t> version);

absl::StatusOr<inference::RepositoryIndexResponse> DescribeRepository(const Catalog& catalog,
                                                                      bool only_ready);

// Triton's error for a model or a version that is not served.
absl::Status UnknownModel(const std::string& model, std::optional<int64_t> version);

// This is empty for a model that is not in Triton's layout.
const TritonModel& TritonModelOf(const JobConfig& job);

}  // namespace graphtap
