// Ops on strings, and the counting of words.

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym ChangeCase(const Sym& x, const char* op) {
  return x.To(op, {}, {{"encoding", "utf-8"}}).WithRank(x.rank);
}

Sym StringNormalizer(const SourceNode& node) {
  Sym x = node[0];
  if (const Tensor words = node.Values({"stopwords"}); words.size() > 0) {
    const auto fold = [&](const Sym& y) {
      return node.Int("is_case_sensitive", 0) != 0 ? y : ChangeCase(y, "StringLower");
    };
    const Sym is_kept =
        fold(node.b.Const(words)).To("_Find", {fold(x.Flat())}).To("Less", {node.b.Int(0)});
    x = x.Gathered(is_kept.To("Where").Flat(), -1);
    // If every word is dropped, an empty one takes their place.
    x = Fitted(node, x, node.b.Int(-1), x.Dim(-1).To("Maximum", {node.b.Int(1)}));
  }
  const std::string action = node.String("case_change_action", "NONE");
  if (action == "NONE") return x;
  return ChangeCase(x, action == "LOWER" ? "StringLower" : "StringUpper");
}

Sym TfIdfVectorizer(const SourceNode& node) {
  const Sym pool = node.Listed({"pool_strings", "pool_int64s"});
  const Sym words = node[0].dtype == DType::kString ? node[0] : node[0].As(DType::kInt64);
  constexpr int64_t kInt = 0;
  const Attrs attrs = node.PassOn({{"max_gram_length", kInt},
                                   {"max_skip_count", kInt},
                                   {"min_gram_length", kInt},
                                   {"ngram_counts", std::vector<int64_t>()},
                                   {"ngram_indexes", std::vector<int64_t>()}});
  // Each word is known by its last place in the pool.
  Sym counts = pool.To("_Find", {pool})
                   .To("_CountNgrams", {pool.To("_Find", {words})}, attrs)
                   .WithRank(words.rank);
  const std::string mode = node.Required("mode").s();
  if (mode == "IDF") counts = counts.To("Minimum", {counts.Like(1)});
  const Tensor weights = node.Values({"weights"});
  return mode == "TF" || weights.size() == 0 ? counts : counts * node.b.Const(weights);
}

}  // namespace

void AddTextOps(OpTable& table) {
  table.Add("RegexFullMatch", [](const SourceNode& node) {
    return node[0]
        .To("StaticRegexFullMatch", {}, {{"pattern", node.String("pattern", "")}})
        .WithRank(node[0].rank);
  });
  table.Add("StringConcat", [](const SourceNode& node) { return node[0].To("Add", {node[1]}); });
  table.Add("StringNormalizer", StringNormalizer);
  table.AddMany("StringSplit", [](const SourceNode& node) {
    return node.b.Ops("_SplitStrings", {node[0]},
                      node.PassOn({{"delimiter", ""}, {"maxsplit", int64_t{0}}}));
  });
  table.Add("TfIdfVectorizer", TfIdfVectorizer);
}

void AddTokenizerOp(OpTable& table) {
  table.Add("Tokenizer", [](const SourceNode& node) {
    const Attrs attrs = node.PassOn({{"mark", int64_t{0}},
                                     {"mincharnum", int64_t{0}},
                                     {"pad_value", ""},
                                     {"separators", std::vector<std::string>()},
                                     {"tokenexp", ""}});
    return node[0].To("_Tokenize", {}, attrs).WithRank(node[0].rank < 0 ? -1 : node[0].rank + 1);
  });
}

}  // namespace graphtap::onnx
