#include "runtime/onnx/op_table.h"

namespace graphtap::onnx {

void OpTable::BeginDomain(const std::string& domain, int64_t last_version) {
  domain_ = domain;
  last_versions_[domain] = last_version;
}

void OpTable::Add(const Key& key, OpKind kind, SingleTranslator translate) {
  AddMany(key, kind, [translate = std::move(translate)](const SourceNode& node) {
    return Syms{translate(node)};
  });
}

void OpTable::Add(const Key& key, SingleTranslator translate) {
  Add(key, OpKind::kArithmetic, std::move(translate));
}

void OpTable::AddMany(const Key& key, OpKind kind, Translator translate) {
  entries_[{domain_, key.op}][key.since] = {kind, std::move(translate)};
}

void OpTable::AddMany(const Key& key, Translator translate) {
  AddMany(key, OpKind::kArithmetic, std::move(translate));
}

const OpTable::Entry* OpTable::Find(const std::string& domain, const std::string& op,
                                    int64_t version) const {
  const auto versions = entries_.find({domain, op});
  if (versions == entries_.end() || version > last_versions_.at(domain)) return nullptr;
  const auto later = versions->second.upper_bound(version);
  return later == versions->second.begin() ? nullptr : &std::prev(later)->second;
}

std::map<std::string, std::vector<std::string>> OpTable::List() const {
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [key, versions] : entries_) names[key[0]].push_back(key[1]);
  return names;
}

}  // namespace graphtap::onnx
