#include "daemon/model.h"

#include "base/status.h"
#include "graphtap/runtime/npy.h"

namespace graphtap {
namespace {

std::string DescribeUnplanned(const std::vector<const Node*>& nodes) {
  constexpr size_t kMaxNamed = 20;
  if (nodes.empty()) return "";
  std::string text = "no fetch or target depends on these, so they will never run:";
  for (size_t i = 0; i < std::min(nodes.size(), kMaxNamed); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : " ", nodes[i]->op, " '", nodes[i]->name, "'");
  }
  if (nodes.size() > kMaxNamed) absl::StrAppend(&text, " and ", nodes.size() - kMaxNamed, " more");
  return text;
}

}  // namespace

absl::StatusOr<Model> Model::Load(const ModelSpec& spec) {
  ASSIGN_OR_RETURN(std::shared_ptr<const Graph> graph, Graph::Load(spec.path));
  Model model;
  std::vector<std::string> fed;
  for (const auto& [tensor, npy_path] : spec.feeds) {
    fed.push_back(tensor);
    ASSIGN_OR_RETURN(model.feeds_.emplace_back(),
                     Within("feed '" + tensor + "'", ReadNpy(npy_path)));
  }
  Session session(std::move(graph), spec.session);
  ASSIGN_OR_RETURN(model.step_, session.Prepare({fed, spec.fetches, spec.targets}));
  ASSIGN_OR_RETURN(model.init_, Within("init", session.Prepare({fed, {}, spec.init})));
  RETURN_IF_ERROR(model.step_->CheckFeeds(model.feeds_));
  model.warning_ = DescribeUnplanned(session.UnplannedLoggingNodes());
  return model;
}

absl::Status Model::Initialize(std::span<Listener* const> listeners) const {
  return init_->Run(feeds_, listeners).status();
}

absl::StatusOr<std::vector<Tensor>> Model::Step(std::span<Listener* const> listeners) const {
  return step_->Run(feeds_, listeners);
}

}  // namespace graphtap
