// The ops that need Unicode's tables, which ICU has.

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

#include <absl/strings/ascii.h>

#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

template <bool kToUpper>
KernelOr CreateChangeCase(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string encoding, ReadChoice(setup.node, "encoding", {"", "utf-8"}));
  return MakeKernel([is_ascii = encoding.empty()](KernelContext& context) {
    return MapStrings(context, [&](const std::string& text) {
      if (is_ascii) return kToUpper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
      icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
      // This uses the root locale, so that a model does not depend on the machine's.
      std::string changed;
      if (kToUpper) {
        wide.toUpper("");
      } else {
        wide.toLower("");
      }
      wide.toUTF8String(changed);
      return changed;
    });
  });
}

// Says what to do with something that is not a character.
struct ErrorPolicy {
  static absl::StatusOr<ErrorPolicy> Of(const Node& node) {
    ASSIGN_OR_RETURN(const std::string errors,
                     ReadChoice(node, "errors", {"strict", "replace", "ignore"}));
    const auto replacement = node.Get<int64_t>("replacement_char");
    if (replacement < 0 || replacement > UCHAR_MAX_VALUE) {
      return InvalidArgument("replacement_char out of unicode codepoint range");
    }
    return ErrorPolicy{errors == "strict", errors == "ignore", static_cast<UChar32>(replacement)};
  }

  bool fails;
  bool skips;
  UChar32 replacement;
};

struct Decoder {
  static absl::StatusOr<Decoder> Of(const Node& node) {
    ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(node));
    const auto encoding = node.Get<std::string>("input_encoding");
    // ICU would look for a name that it does not know among files.
    if (UErrorCode status = U_ZERO_ERROR; ucnv_countAliases(encoding.c_str(), &status) == 0) {
      return InvalidArgument("Could not create converter for input encoding: ", encoding);
    }
    return Decoder{encoding, policy, node.Get<bool>("replace_control_characters")};
  }

  struct Characters {
    std::vector<int64_t> splits = {0};
    std::vector<int64_t> characters;
    std::vector<int64_t> offsets;
  };

  absl::StatusOr<Characters> Read(const Tensor& texts) const {
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
    if (U_FAILURE(status)) return InvalidArgument("ICU cannot decode ", encoding);
    Characters all;
    auto& [splits, characters, offsets] = all;
    TextBudget budget;
    for (const std::string& text : texts.values<std::string>()) {
      RETURN_IF_ERROR(budget.Spend(text.size(), sizeof(UChar32)));
      ucnv_resetToUnicode(converter.getAlias());
      const char* const end = text.data() + text.size();
      for (const char* next = text.data(); next < end;) {
        const int64_t offset = next - text.data();
        status = U_ZERO_ERROR;
        const UChar32 character = ucnv_getNextUChar(converter.getAlias(), &next, end, &status);
        const bool is_bad = U_FAILURE(status) || (replaces_controls && character < ' ');
        if (is_bad && policy.fails) return InvalidArgument("Invalid formatting on input string");
        if (U_FAILURE(status)) next = std::max(next, text.data() + offset + 1);
        if (is_bad && policy.skips) continue;
        characters.push_back(is_bad ? policy.replacement : character);
        offsets.push_back(offset);
      }
      splits.push_back(std::ssize(characters));
    }
    return all;
  }

  absl::Status Compute(KernelContext& context) const {
    ASSIGN_OR_RETURN(const Characters all, Read(context.input(0)));
    const auto& [splits, characters, offsets] = all;
    RETURN_IF_ERROR(SetIndices(context, 0, {std::ssize(splits)}, splits));
    RETURN_IF_ERROR(SetIndices(context, 1, {std::ssize(characters)}, characters));
    if (context.node().outputs.size() == 2) return absl::OkStatus();
    return SetIndices(context, 2, {std::ssize(offsets)}, offsets);
  }

  std::string encoding;
  ErrorPolicy policy;
  bool replaces_controls;
};

KernelOr CreateDecode(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Decoder decoder, Decoder::Of(setup.node));
  return MakeKernel([decoder](KernelContext& context) { return decoder.Compute(context); });
}

absl::StatusOr<std::string> ReadOutputEncoding(const Node& node) {
  return ReadChoice(node, "output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
}

std::string EncodedAs(const icu::UnicodeString& wide, const std::string& encoding) {
  std::string out(sizeof(UChar32) * wide.length(), '\0');
  out.resize(wide.extract(0, wide.length(), out.data(), out.size(), encoding.c_str()));
  return out;
}

absl::Status Encode(KernelContext& context, const ErrorPolicy& policy,
                    const std::string& encoding) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 1, "input_values"));
  const auto characters = context.input(0).values<int32_t>();
  ASSIGN_OR_RETURN(const Indices splits, ReadRowSplits(context.input(1), std::ssize(characters)));
  RETURN_IF_ERROR(TextBudget().Spend(characters.size(), sizeof(UChar32)));
  return MakeStrings(context, {splits.size() - 1}, [&](int64_t row, std::string& out) {
    icu::UnicodeString wide;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      // As in TensorFlow, "ignore" drops only what is out of range, and ICU does that.
      if (policy.skips || (characters[i] >= 0 && U_IS_UNICODE_CHAR(characters[i]))) {
        wide.append(characters[i]);
      } else if (policy.fails) {
        return InvalidArgument("Code point is out of range for Unicode, or a noncharacter.");
      } else {
        wide.append(policy.replacement);
      }
    }
    out = EncodedAs(wide, encoding);
    return absl::OkStatus();
  });
}

KernelOr CreateEncode(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(setup.node));
  ASSIGN_OR_RETURN(const std::string encoding, ReadOutputEncoding(setup.node));
  return MakeKernel([=](KernelContext& context) { return Encode(context, policy, encoding); });
}

KernelOr CreateTranscode(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Decoder decoder, Decoder::Of(setup.node));
  ASSIGN_OR_RETURN(const std::string encoding, ReadOutputEncoding(setup.node));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Decoder::Characters all, decoder.Read(context.input(0)));
    return MakeStrings(context, context.input(0).shape(), [&](int64_t row, std::string& out) {
      icu::UnicodeString wide;
      for (int64_t i = all.splits[row]; i < all.splits[row + 1]; ++i) {
        wide.append(static_cast<UChar32>(all.characters[i]));
      }
      out = EncodedAs(wide, encoding);
      return absl::OkStatus();
    });
  });
}

// The scripts have ICU's numbers, and what is not a character has -1.
absl::Status UnicodeScript(KernelContext& context) {
  const Tensor& characters = context.input(0);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, characters.shape()));
  std::ranges::transform(characters.values<int32_t>(), output->mutable_values<int32_t>().begin(),
                         [](UChar32 character) {
                           UErrorCode status = U_ZERO_ERROR;
                           return uscript_getScript(character, &status);
                         });
  return absl::OkStatus();
}

}  // namespace

void RegisterUnicodeOps(Registry& registry) {
  registry.Add(PureOp("UnicodeScript(input: int32) -> (output: int32)"), Stateless(UnicodeScript));
  registry.Add(
      PureOp("UnicodeTranscode(input: string) -> (output: string); input_encoding: string, "
             "output_encoding: string, errors='replace', replacement_char=65533, "
             "replace_control_characters=false"),
      CreateTranscode);
  registry.Add(PureOp("StringLower(input: string) -> (output: string); encoding=''"),
               CreateChangeCase<false>);
  registry.Add(PureOp("StringUpper(input: string) -> (output: string); encoding=''"),
               CreateChangeCase<true>);
  const auto decode_op = [](absl::string_view name) {
    return PureOp(absl::StrCat(name,
                               "(input: string) -> (row_splits: Tsplits, char_values: int32); "
                               "input_encoding: string, errors='replace', replacement_char=65533, "
                               "replace_control_characters=false, Tsplits=int64"));
  };
  registry.Add(decode_op("UnicodeDecode"), CreateDecode);
  registry.Add(decode_op("UnicodeDecodeWithOffsets").Output("char_to_byte_starts", DType::kInt64),
               CreateDecode);
  registry.Add(PureOp("UnicodeEncode(input_values: int32, input_splits: Tsplits) -> "
                      "(output: string); errors='replace', output_encoding: string, "
                      "replacement_char=65533, Tsplits=int64"),
               CreateEncode);
}

}  // namespace graphtap
