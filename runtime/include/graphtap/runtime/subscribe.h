// A graph rewrite that hangs side effects on tensors.
#pragma once

#include <functional>
#include <span>

#include "graphtap/runtime/graph_builder.h"

namespace graphtap {

struct Subscription {
  // "node" or "node:N". Inside a function it starts with the call, as in "while/body/add".
  std::string tensor;

  // Adds nodes that read `input`, with names that start with `scope`, and returns those to wait
  // for.
  std::function<std::vector<std::string>(GraphBuilder& builder, const std::string& input,
                                         const std::string& scope)>
      add_effects;
};

struct Subscribed {
  std::shared_ptr<const Graph> graph;  // Use it as StepSpec::graph, or in a session of its own.

  // The stand-ins that are outside any function. A step that only fetches such a tensor must have
  // its stand-in as a target.
  std::vector<std::string> identities;

  std::vector<std::string> notices;  // Each tells of a tensor that was skipped.
};

// Reroutes each tensor's data and control consumers through a stand-in, NAME/subscription/Identity
// or for output K NAME/subscription_K/Identity, which waits for the effects. A tensor that has one
// already keeps it, and it waits for more. A function is copied, so that its other calls stay as
// they are. Resource and variant tensors, and the back edges of loops, are skipped.
absl::StatusOr<Subscribed> Subscribe(const Graph& graph,
                                     std::span<const Subscription> subscriptions);

}  // namespace graphtap
