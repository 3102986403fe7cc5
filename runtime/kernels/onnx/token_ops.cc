// ONNX's two ways to cut strings into words. Both pad the rows to one length.

#include <re2/re2.h>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

using Words = std::vector<absl::string_view>;

// Sets output 0 to the words of each string of input 0, and output 1, if there is one, to their
// counts.
absl::Status SetWords(KernelContext& context, const std::string& filler,
                      absl::FunctionRef<absl::StatusOr<Words>(const std::string&)> split) {
  const Tensor& input = context.input(0);
  MeteredVector<absl::string_view> all;
  ASSIGN_OR_RETURN(Indices counts, Indices::Zeros(input.shape()));
  for (int64_t i = 0; i < input.size(); ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    ASSIGN_OR_RETURN(const Words words, split(input.values<std::string>()[i]));
    counts.mutable_data()[i] = std::ssize(words);
    RETURN_IF_ERROR(all.Resize(all.size() + counts[i]));
    std::ranges::copy(words, all.items().last(words.size()).begin());
  }
  const int64_t width = std::max<int64_t>(counts.Max(), 0);
  if (context.node().outputs.size() > 1) RETURN_IF_ERROR(SetIndices(context, 1, counts));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, Joined(input.shape(), {width})));
  RETURN_IF_ERROR(TextBudget().Spend(filler.size(), output->size()));
  const std::span<std::string> strings = output->mutable_values<std::string>();
  for (int64_t i = 0, next = 0; i < output->size(); ++i)
    strings[i] = i % width < counts[i / width] ? std::string(all[next++]) : filler;
  return absl::OkStatus();
}

// With no delimiter, any run of spaces divides two words.
absl::Status SplitStrings(KernelContext& context, const std::string& delimiter,
                          int64_t max_splits) {
  return SetWords(context, "", [&](const std::string& text) {
    const auto trimmed = [&](absl::string_view part) {
      if (!delimiter.empty()) return part;
      const size_t first = part.find_first_not_of(' ');
      return first == absl::string_view::npos
                 ? absl::string_view()
                 : part.substr(first, part.find_last_not_of(' ') + 1 - first);
    };
    const std::string mark = delimiter.empty() ? " " : delimiter;
    absl::string_view rest = trimmed(text);
    Words words;
    if (rest.empty()) return words;
    for (size_t at = rest.find(mark);
         at != absl::string_view::npos && std::ssize(words) != max_splits; at = rest.find(mark)) {
      words.push_back(rest.substr(0, at));
      rest = trimmed(rest.substr(at + mark.size()));
    }
    words.push_back(rest);
    return words;
  });
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

class Tokenizer {
 public:
  static KernelOr Create(const KernelSetup& setup) {
    const Node& node = setup.node;
    Tokenizer tokenizer;
    tokenizer.filler_ = node.Get<std::string>("pad_value");
    tokenizer.shortest_ = std::max<int64_t>(node.Get<int64_t>("mincharnum"), 1);
    tokenizer.marks_ = node.Get<int64_t>("mark") != 0;
    auto patterns = node.Get<std::vector<std::string>>("separators");
    tokenizer.separates_ = !patterns.empty() && patterns != std::vector<std::string>{""};
    // A single empty separator makes a token of each character.
    if (!tokenizer.separates_)
      patterns = {patterns.empty() ? node.Get<std::string>("tokenexp") : "(?s)."};
    RE2::Options options;
    options.set_longest_match(true);
    options.set_log_errors(false);
    for (const std::string& pattern : patterns) {
      const auto& compiled =
          tokenizer.patterns_.emplace_back(std::make_shared<RE2>(pattern, options));
      if (!compiled->ok())
        return InvalidArgument("the pattern '", pattern, "': ", compiled->error());
    }
    return MakeKernel(std::move(tokenizer));
  }

  absl::Status operator()(KernelContext& context) const {
    return SetWords(context, filler_, [&](const std::string& text) -> absl::StatusOr<Words> {
      Words words = {text};
      for (const auto& pattern : patterns_) {
        Words pieces;
        for (const absl::string_view word : words)
          RETURN_IF_ERROR(Cut(word, *pattern, context, pieces));
        words = std::move(pieces);
      }
      if (!marks_) return words;
      words.insert(words.begin(), "\x02");
      words.emplace_back("\x03");
      return words;
    });
  }

 private:
  // Adds the matches, or what lies between them if the patterns are separators.
  absl::Status Cut(absl::string_view text, const RE2& pattern, const KernelContext& context,
                   Words& words) const {
    const auto add = [&](size_t begin, size_t end) {
      const absl::string_view word = text.substr(begin, end - begin);
      if (std::ranges::count_if(word, StartsCharacter) >= shortest_) words.push_back(word);
    };
    size_t piece = 0;
    re2::StringPiece match;
    for (size_t from = 0;
         from < text.size() && pattern.Match({text.data(), text.size()}, from, text.size(),
                                             RE2::UNANCHORED, &match, 1);) {
      // Each match may have read to the end of the text.
      RETURN_IF_ERROR(context.CheckNotStopped());
      const size_t begin = match.data() - text.data();
      from = begin + std::max<size_t>(match.size(), 1);
      if (match.empty()) continue;
      separates_ ? add(piece, begin) : add(begin, from);
      piece = from;
    }
    if (separates_) add(piece, text.size());
    return absl::OkStatus();
  }

  std::vector<std::shared_ptr<const RE2>> patterns_;
  std::string filler_;
  int64_t shortest_ = 1;
  bool marks_ = false;
  bool separates_ = false;
};

absl::Status BytesAsString(KernelContext& context) {
  const std::span<const char> bytes = context.input(0).bytes();
  return context.SetOutput(0, Tensor::Scalar(std::string(bytes.begin(), bytes.end())));
}

}  // namespace

void RegisterTokenizerOps(Registry& registry) {
  registry.Add(PureOp("_BytesAsString(bytes: uint8) -> (text: string)"), Stateless(BytesAsString));
  registry.Add(PureOp("_SplitStrings(input: string) -> (words: string, counts: int64); "
                      "delimiter='', maxsplit=-1"),
               WithAttrs(SplitStrings, "delimiter", "maxsplit"));
  registry.Add(PureOp("_Tokenize(input: string) -> (tokens: string); mark=0, mincharnum=1, "
                      "pad_value='', separators: strings?, tokenexp=''"),
               Tokenizer::Create);
}

}  // namespace graphtap
