#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "runtime/graph/node_types.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

bool ReadNumber(absl::string_view text, std::optional<int>& number) {
  number.reset();
  return text == "*" || (absl::SimpleAtoi(text, &number.emplace()) && *number >= 0);
}

bool IsWord(absl::string_view text) {
  return !text.empty() && absl::ascii_isalpha(text[0]) &&
         std::ranges::all_of(
             text, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
}

// Reads "job:NAME", "replica:N", "task:N", "device:TYPE:N", or the older "gpu:N".
bool ReadPart(absl::string_view part, DeviceSpec& spec) {
  std::vector<std::string> words = absl::StrSplit(absl::StripAsciiWhitespace(part), ':');
  const std::string key = absl::AsciiStrToLower(words[0]);
  if (key == "device") words.erase(words.begin());
  if (words.empty() || words.size() > 2) return false;
  if (key == "device" || key == "cpu" || key == "gpu") {
    if (words[0] != "*") spec.type = absl::AsciiStrToUpper(words[0]);
    return (words[0] == "*" || IsWord(words[0])) &&
           (words.size() == 1 || ReadNumber(words[1], spec.index));
  }
  if (words.size() != 2) return false;
  if (key == "job" && words[1] != "*") spec.job = words[1];
  if (key == "job") return words[1] == "*" || IsWord(words[1]);
  return (key == "replica" || key == "task") &&
         ReadNumber(words[1], key == "task" ? spec.task : spec.replica);
}

// Returns a variable's size. One whose shape is not known counts as a byte.
double BytesOf(const Node& node) {
  if (!IsVariable(node)) return 1;
  const Shape shape =
      node.Attr<PartialShape>("shape").value_or(PartialShape()).dims.value_or(Shape{-1});
  const absl::StatusOr<int64_t> count = CountElements(shape);
  return count.ok() ? static_cast<double>(*count) *
                          static_cast<double>(ElementBytes(node.Get<DType>("dtype")))
                    : 1;
}

// Returns the other node with state that `node` must be with, or -1.
int FindHost(const Graph& graph, const Node& node) {
  for (const std::string& place :
       node.Attr<std::vector<std::string>>("_class").value_or(std::vector<std::string>())) {
    const int id = graph.FindNode(absl::StripPrefix(place, "loc:@")).value_or(-1);
    if (id >= 0 && &graph.nodes()[id] != &node && HoldsState(graph.nodes()[id])) return id;
  }
  const bool is_call =
      node.is_typed && (node.op_def->attrs.contains("Tout") || node.op_def->attrs.contains("body"));
  if (!node.is_typed || node.inputs.empty() || is_call ||
      !HoldsState(graph.nodes()[node.inputs[0].node]))
    return -1;
  return node.input_dtypes[0] == DType::kResource || TakesRef(node, 0) ? node.inputs[0].node : -1;
}

// Returns, for each node, the node with state whose device it takes, which may be itself, or -1.
std::vector<int> FindLeaders(const Graph& graph) {
  constexpr int kMaxLinks = 16;  // Colocations may go round in a circle.
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<int> leaders(nodes.size());
  for (int id = 0; id < std::ssize(nodes); ++id) {
    int last = id;
    int links = 0;
    for (int host = 0; links < kMaxLinks && (host = FindHost(graph, nodes[last])) >= 0; ++links)
      last = host;
    if (links == kMaxLinks) last = id;
    leaders[id] = HoldsState(nodes[last]) ? last : -1;
  }
  return leaders;
}

}  // namespace

absl::StatusOr<DeviceSpec> DeviceSpec::Parse(absl::string_view text) {
  DeviceSpec spec;
  for (const absl::string_view part : absl::StrSplit(text, '/', absl::SkipWhitespace())) {
    if (!ReadPart(part, spec)) {
      return InvalidArgument(
          "'", part, "' is no part of a device such as /job:ps/replica:0/task:1/device:GPU:0");
    }
  }
  return spec;
}

std::string DeviceSpec::ToString() const {
  std::string text = job ? "/job:" + *job : "";
  if (replica) absl::StrAppend(&text, "/replica:", *replica);
  if (task) absl::StrAppend(&text, "/task:", *task);
  if (type || index)
    absl::StrAppend(&text, "/device:", type.value_or("*"), ":", index ? absl::StrCat(*index) : "*");
  return text;
}

DeviceSpec DeviceSpec::OverriddenBy(const DeviceSpec& own) const {
  const auto pick = [&](auto part) { return own.*part ? own.*part : this->*part; };
  return {pick(&DeviceSpec::job), pick(&DeviceSpec::replica), pick(&DeviceSpec::task),
          pick(&DeviceSpec::type), pick(&DeviceSpec::index)};
}

absl::StatusOr<Transformed> Place(const Graph& graph, const PlaceOptions& options) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<DeviceSpec> devices(nodes.size());
  std::vector<double> loads(options.variable_devices.size());
  const std::vector<int> leaders = FindLeaders(graph);
  std::vector<double> bytes(nodes.size());
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (HoldsState(nodes[id])) bytes[leaders[id]] += BytesOf(nodes[id]);
  }
  for (const bool are_leaders : {true, false}) {
    for (int id = 0; id < std::ssize(nodes); ++id) {
      const Node& node = nodes[id];
      if ((leaders[id] == id) != are_leaders) continue;
      const absl::StatusOr<DeviceSpec> own = DeviceSpec::Parse(node.message->device());
      RETURN_IF_ERROR(node.Blame(own.status()));
      DeviceSpec given = !are_leaders && leaders[id] >= 0 ? devices[leaders[id]] : options.worker;
      if (options.keeps_placed && !node.message->device().empty()) {
        given = {};
      } else if (are_leaders && !loads.empty() &&
                 (!own->job || own->job == options.variable_devices[0].job)) {
        const auto least = std::ranges::min_element(loads);
        *least += options.balances_size ? bytes[id] : 1;
        given = options.variable_devices[least - loads.begin()];
      }
      devices[id] = given.OverriddenBy(*own);
    }
  }
  return Transform(graph, [&](const Node& node, NodeCopy& copy) {
    if (!options.keeps_placed || copy.device.empty())
      copy.device = devices[&node - nodes.data()].ToString();
    return absl::OkStatus();
  });
}

}  // namespace graphtap
