// From strings to tokens, and from tokens to n-grams.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/kernels/text/strings.h"

namespace graphtap {
namespace {

// Strings in rows of any length. An empty one costs memory too, so the budget counts that.
class TokenRows {
 public:
  void Add(absl::string_view token) {
    status_.Update(budget_.Spend(sizeof(std::string) + token.size()));
    if (status_.ok()) tokens_.emplace_back(token);
  }
  void AddAll(const auto& tokens) {
    for (const absl::string_view token : tokens) Add(token);
  }
  void EndRow() { ends_.push_back(std::ssize(tokens_)); }

  // Sets the outputs to the indices, values and shape of a sparse tensor.
  absl::Status MoveToOutputs(KernelContext& context) {
    RETURN_IF_ERROR(status_);
    RETURN_IF_ERROR(SetStrings(context, 1, tokens_));
    return SetSparseRows(context, ends_, 0, 2);
  }

 private:
  absl::Status status_;
  TextBudget budget_;
  std::vector<std::string> tokens_;
  std::vector<int64_t> ends_;
};

absl::Status SplitEach(
    KernelContext& context,
    absl::FunctionRef<void(absl::string_view text, absl::string_view separator, TokenRows& rows)>
        split) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 1, "input"));
  ASSIGN_OR_RETURN(const absl::string_view separator, ReadText(context.input(1), "the separator"));
  TokenRows rows;
  for (const std::string& text : context.input(0).values<std::string>()) {
    split(text, separator, rows);
    rows.EndRow();
  }
  return rows.MoveToOutputs(context);
}

KernelOr CreateSplit(const KernelSetup& setup) {
  return MakeKernel([skip_empty = setup.node.Get<bool>("skip_empty")](KernelContext& context) {
    return SplitEach(context, [&](absl::string_view text, absl::string_view any, TokenRows& rows) {
      if (text.empty()) return;
      // With no delimiters, each byte is a token.
      for (const absl::string_view token : absl::StrSplit(text, absl::ByAnyChar(any))) {
        if (!skip_empty || !token.empty()) rows.Add(token);
      }
    });
  });
}

void SplitAtSpaces(absl::string_view text, int64_t max_splits, TokenRows& rows) {
  text = absl::StripLeadingAsciiWhitespace(text);
  for (int64_t splits = 1; !text.empty(); ++splits) {
    const size_t size = std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
    rows.Add(text.substr(0, size));
    text = absl::StripLeadingAsciiWhitespace(text.substr(size));
    if (splits == max_splits) return rows.Add(text);
  }
}

KernelOr CreateSplitV2(const KernelSetup& setup) {
  const auto given = setup.node.Get<int64_t>("maxsplit");
  const int max_splits = given < 0 || given > INT_MAX ? INT_MAX : static_cast<int>(given);
  return MakeKernel([max_splits](KernelContext& context) {
    return SplitEach(context, [&](absl::string_view text, absl::string_view sep, TokenRows& rows) {
      if (sep.empty() && max_splits > 0) return SplitAtSpaces(text, max_splits, rows);
      rows.AddAll(absl::StrSplit(text, absl::MaxSplits(absl::ByString(sep), max_splits)));
    });
  });
}

class NGramsKernel final : public Kernel {
 public:
  static KernelOr Create(const KernelSetup& setup) {
    auto kernel = std::make_unique<NGramsKernel>(setup.node);
    const auto is_sound = [](int64_t width) { return width > 0 && width <= INT_MAX; };
    if (!std::ranges::all_of(kernel->widths_, is_sound) || kernel->pad_width_ > INT_MAX) {
      return InvalidArgument("ngram_widths must be positive, and like pad_width fit in int32");
    }
    return kernel;
  }

  explicit NGramsKernel(const Node& node)
      : separator_(node.Get<std::string>("separator")),
        left_pad_(node.Get<std::string>("left_pad")),
        right_pad_(node.Get<std::string>("right_pad")),
        widths_(node.Get<std::vector<int64_t>>("ngram_widths")),
        pad_width_(node.Get<int64_t>("pad_width")),
        preserves_short_rows_(node.Get<bool>("preserve_short_sequences")) {}

  absl::Status Compute(KernelContext& context) const override {
    const auto tokens = context.input(0).values<std::string>();
    ASSIGN_OR_RETURN(const Indices splits, ReadRowSplits(context.input(1), std::ssize(tokens)));
    Output output;
    std::vector<int64_t> ends = {0};
    for (int64_t i = 1; i < splits.size(); ++i) {
      if (!tokens.empty()) {
        RETURN_IF_ERROR(AddRow(tokens.subspan(splits[i - 1], splits[i] - splits[i - 1]), output));
      }
      ends.push_back(std::ssize(output.grams));
    }
    RETURN_IF_ERROR(SetStrings(context, 0, output.grams));
    return SetIndices(context, 1, {std::ssize(ends)}, ends);
  }

 private:
  struct Output {
    std::vector<std::string> grams;
    TextBudget budget;
  };

  absl::Status AddRow(std::span<const std::string> row, Output& output) const {
    const size_t before = output.grams.size();
    for (const int64_t width : widths_) RETURN_IF_ERROR(AddGrams(row, width, output));
    if (!preserves_short_rows_ || row.empty() || output.grams.size() > before) {
      return absl::OkStatus();
    }
    if (pad_width_ < 0) {
      return InvalidArgument("Pad width should be >= 0 when preserve_short_sequences is True");
    }
    return AddGrams(row, std::ssize(row) + 2 * pad_width_, output);
  }

  absl::Status AddGrams(std::span<const std::string> row, int64_t width, Output& output) const {
    const int64_t padding = pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
    for (int64_t first = -padding; first + width <= std::ssize(row) + padding; ++first) {
      // Counting the width too bounds the work on tokens that are empty.
      RETURN_IF_ERROR(output.budget.Spend(sizeof(std::string) + width));
      std::string& gram = output.grams.emplace_back();
      for (int64_t i = first; i < first + width; ++i) {
        if (i > first) RETURN_IF_ERROR(output.budget.Append(separator_, gram));
        const std::string& pad = i < 0 ? left_pad_ : right_pad_;
        const std::string& token = i >= 0 && i < std::ssize(row) ? row[i] : pad;
        RETURN_IF_ERROR(output.budget.Append(token, gram));
      }
    }
    return absl::OkStatus();
  }

  const std::string separator_;
  const std::string left_pad_;
  const std::string right_pad_;
  const std::vector<int64_t> widths_;
  const int64_t pad_width_;
  const bool preserves_short_rows_;
};

}  // namespace

void RegisterTokenOps(Registry& registry) {
  registry.Add(PureOp("StringSplit(input: string, delimiter: string) -> (indices: int64, "
                      "values: string, shape: int64); skip_empty=true")
                   .NeedsRealInputs(),
               CreateSplit);
  registry.Add(PureOp("StringSplitV2(input: string, sep: string) -> (indices: int64, "
                      "values: string, shape: int64); maxsplit=-1")
                   .NeedsRealInputs(),
               CreateSplitV2);
  registry.Add(PureOp("StringNGrams(data: string, data_splits: Tsplits) -> (ngrams: string, "
                      "ngrams_splits: Tsplits); separator: string, ngram_widths: ints, "
                      "left_pad: string, right_pad: string, pad_width: int, "
                      "preserve_short_sequences: bool, Tsplits=int64"),
               NGramsKernel::Create);
}

}  // namespace graphtap
