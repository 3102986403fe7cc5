// The translations of ONNX's ops, by domain, op and version.
#pragma once

#include <array>
#include <map>

#include "runtime/onnx/source_node.h"

namespace graphtap::onnx {

// The newest version of ONNX's own ops that the table knows.
inline constexpr int64_t kLastOpset = 26;

// Says what an op does to numbers, which decides the precision that it runs in; see precision.h.
enum class OpKind : uint8_t {
  kArithmetic,
  kAccumulates,    // Its inner values would overflow or lose their digits in short floats.
  kMovesElements,  // It only copies elements.
  kNeedsDType,     // Its result depends on the dtype that it is given, or on no value of it.
};

class OpTable {
 public:
  using Translator = std::function<Syms(const SourceNode&)>;
  using SingleTranslator = std::function<Sym(const SourceNode&)>;

  // A translation holds from version `since` of its domain until the next for the same op.
  struct Key {
    // NOLINTBEGIN(google-explicit-constructor)
    Key(const char* name, int64_t first = 1) : op(name), since(first) {}
    Key(std::string name, int64_t first = 1) : op(std::move(name)), since(first) {}
    // NOLINTEND(google-explicit-constructor)

    std::string op;
    int64_t since;
  };

  struct Entry {
    OpKind kind;
    Translator translate;
  };

  // The ops that are added from now on belong to this domain. ONNX's own is "".
  void BeginDomain(const std::string& domain, int64_t last_version);

  // Add() is for an op with one output, and AddMany() for one with several.
  void Add(const Key& key, OpKind kind, SingleTranslator translate);
  void Add(const Key& key, SingleTranslator translate);
  void AddMany(const Key& key, OpKind kind, Translator translate);
  void AddMany(const Key& key, Translator translate);

  // Returns null if there is no translation for that version.
  const Entry* Find(const std::string& domain, const std::string& op, int64_t version) const;

  // Returns the names of the ops, by domain.
  std::map<std::string, std::vector<std::string>> List() const;

 private:
  std::map<std::array<std::string, 2>, std::map<int64_t, Entry>> entries_;
  std::map<std::string, int64_t> last_versions_;
  std::string domain_;
};

const OpTable& AllOps();

}  // namespace graphtap::onnx
