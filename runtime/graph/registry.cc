#include "graphtap/runtime/registry.h"

#include "base/status.h"
#include "base/text.h"

namespace graphtap {
namespace {

absl::Status Duplicate(absl::string_view what, std::source_location first,
                       std::source_location second) {
  return absl::AlreadyExistsError(absl::StrCat(what, " is registered at ", second.file_name(), ":",
                                               second.line(), ", but was first registered at ",
                                               first.file_name(), ":", first.line()));
}

}  // namespace

void Registry::Add(const OpDef& op, KernelFactory cpu_kernel, std::source_location where) {
  if (!op.status.ok()) {
    status_.Update(Within(absl::StrCat(where.file_name(), ":", where.line()), op.status));
  }
  const auto [entry, is_new] = entries_.try_emplace(op.name, Entry{op, family_, where});
  if (is_new) {
    AddKernel(op.name, Device::kCpu, std::move(cpu_kernel), where);
  } else {
    status_.Update(Duplicate("op '" + op.name + "'", entry->second.where, where));
  }
}

void Registry::AddKernel(const std::string& op, Device device, KernelFactory kernel,
                         std::source_location where) {
  const auto entry = entries_.find(op);
  if (entry == entries_.end()) {
    status_.Update(absl::NotFoundError(absl::StrCat(where.file_name(), ":", where.line(),
                                                    ": unknown op '", op, "'", Suggest(op))));
    return;
  }
  const auto [first, is_new] =
      entry->second.kernels.try_emplace(device, RegisteredKernel{std::move(kernel), where});
  if (!is_new) status_.Update(Duplicate("a kernel for '" + op + "'", first->second.where, where));
}

const OpDef* Registry::FindOp(absl::string_view op) const {
  const auto entry = entries_.find(op);
  return entry == entries_.end() ? nullptr : &entry->second.op;
}

const KernelFactory* Registry::FindKernel(absl::string_view op, Device device) const {
  const auto entry = entries_.find(op);
  if (entry == entries_.end()) return nullptr;
  const auto kernel = entry->second.kernels.find(device);
  return kernel == entry->second.kernels.end() ? nullptr : &kernel->second.factory;
}

std::string Registry::Suggest(absl::string_view op) const {
  std::vector<absl::string_view> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.emplace_back(name);
  return DidYouMean(op, names);
}

std::map<std::string, std::vector<const OpDef*>> Registry::ListOps() const {
  std::map<std::string, std::vector<const OpDef*>> families;
  for (const auto& [name, entry] : entries_) families[entry.family].push_back(&entry.op);
  return families;
}

}  // namespace graphtap
