#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include "base/status.h"
#include "base/text.h"
#include "daemon/data/csv_lines.h"
#include "daemon/data/csv_number.h"
#include "daemon/data/row_file.h"

namespace graphtap {
namespace {

constexpr int kMaxRowsBeforeHeader = 100;
constexpr int kRowsThatShowTheStyle = 1000;

// Finds, for each field, the columns that have its name. Letter case counts only where it tells two
// columns apart.
std::vector<std::vector<int>> FindColumns(const std::vector<std::string>& names,
                                          std::span<const DataField> fields) {
  absl::flat_hash_map<absl::string_view, std::vector<int>> exact;
  absl::flat_hash_map<std::string, std::vector<int>> near;
  for (int i = 0; i < std::ssize(names); ++i) {
    const absl::string_view name = absl::StripAsciiWhitespace(names[i]);
    exact[name].push_back(i);
    near[absl::AsciiStrToLower(name)].push_back(i);
  }
  std::vector<std::vector<int>> columns;
  for (const DataField& field : fields) {
    columns.push_back(exact.contains(field.name) ? exact[field.name]
                                                 : near[absl::AsciiStrToLower(field.name)]);
  }
  return columns;
}

struct Header {
  size_t found() const {
    return columns.size() - std::ranges::count_if(columns, &std::vector<int>::empty);
  }

  char separator = ',';
  std::vector<std::string> names;
  std::vector<std::vector<int>> columns;  // For each field. CheckHeader wants exactly one.
  FilePosition end;
};

// The header is the first row that names every field, under whichever separator makes it do so.
// Failing that, this returns the likeliest row.
Header FindHeader(ReadableFile& file, const CsvOptions& csv, const RowFileOptions& options) {
  Header best;
  const auto merit = [&](const Header& header) {
    const bool is_whole = header.found() == options.fields.size();
    return std::tuple(header.found(), is_whole ? -header.end.line : 0, header.names.size());
  };
  for (const char separator : csv.separator ? std::string(1, *csv.separator) : ",;\t|") {
    CsvLines lines(&file, separator, {}, options.may_grow);
    for (int i = 0; i < kMaxRowsBeforeHeader && lines.Next().value_or(false); ++i) {
      Header header{separator, lines.cells(), FindColumns(lines.cells(), options.fields),
                    lines.end()};
      const bool is_whole = header.found() == options.fields.size();
      if (merit(header) > merit(best)) best = std::move(header);
      if (is_whole) break;
    }
  }
  return best;
}

absl::Status CheckHeader(const Header& header, const std::string& path,
                         std::span<const DataField> fields) {
  const std::string where = absl::StrCat("the header at ", path, ":", header.end.line);
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string& name = fields[i].name;
    const size_t count = header.columns[i].size();
    if (count > 1) return InvalidArgument(where, " names '", name, "' ", count, " times");
    if (count == 1) continue;
    if (!std::ranges::all_of(header.names, IsValidUtf8)) {
      return InvalidArgument(where, " lacks '", name,
                             "', and is not UTF-8 text; save the file as CSV UTF-8");
    }
    absl::Status unknown = UnknownFeature(name, where, header.names);
    if (header.found() > 0) return unknown;
    return InvalidArgument(unknown.message(), " (the header must be among the first ",
                           kMaxRowsBeforeHeader, " rows)");
  }
  return absl::OkStatus();
}

// Infers the decimal mark from the columns that are read as numbers, or else from the unread ones.
std::optional<char> FindDecimalMark(ReadableFile& file, const Header& header,
                                    const RowFileOptions& options) {
  absl::flat_hash_map<int, bool> is_number;
  for (size_t i = 0; i < options.fields.size(); ++i)
    is_number[header.columns[i][0]] |= options.fields[i].dtype != DType::kString;
  CsvLines lines(&file, header.separator, header.end, options.may_grow);
  std::optional<char> elsewhere;
  for (int row = 0; row < kRowsThatShowTheStyle && lines.Next().value_or(false); ++row) {
    for (int column = 0; column < std::ssize(lines.cells()); ++column) {
      const auto read = is_number.find(column);
      if (read == is_number.end()) {
        if (!elsewhere) elsewhere = DecimalMarkShownBy(lines.cells()[column]);
      } else if (read->second) {
        if (const std::optional<char> mark = DecimalMarkShownBy(lines.cells()[column])) return mark;
      }
    }
  }
  return elsewhere;
}

// Returns the number style of each field.
std::vector<NumberStyle> FindStyles(ReadableFile& file, const Header& header, const CsvOptions& csv,
                                    const RowFileOptions& options) {
  std::vector<NumberStyle> styles(
      options.fields.size(),
      {csv.decimal_mark ? csv.decimal_mark : FindDecimalMark(file, header, options),
       header.separator});
  std::vector<size_t> unseen;
  for (size_t i = 0; i < styles.size(); ++i) {
    if (options.fields[i].dtype != DType::kString) unseen.push_back(i);
  }
  CsvLines lines(&file, header.separator, header.end, options.may_grow);
  for (int row = 0; row < kRowsThatShowTheStyle && !unseen.empty() && lines.Next().value_or(false);
       ++row) {
    std::erase_if(unseen, [&](size_t i) {
      const size_t column = header.columns[i][0];
      const std::optional<std::string> unit =
          column < lines.cells().size() ? UnitShownBy(lines.cells()[column]) : std::nullopt;
      styles[i].unit = unit.value_or("");
      return unit.has_value();
    });
  }
  return styles;
}

class CsvFile final : public RowFile {
 public:
  CsvFile(std::unique_ptr<ReadableFile> file, std::string path, Header header,
          std::vector<NumberStyle> styles, const RowFileOptions& options)
      : file_(std::move(file)),
        path_(std::move(path)),
        header_(std::move(header)),
        styles_(std::move(styles)),
        fields_(options.fields),
        lines_(file_.get(), header_.separator,
               options.start.offset > 0 ? options.start : header_.end, options.may_grow) {}

  absl::StatusOr<bool> Next(Row& row) override {
    if (header_.names.empty()) return false;
    do {
      absl::StatusOr<bool> has_row = lines_.Next();
      if (absl::IsInvalidArgument(has_row.status()))
        return InvalidArgument(path_, ":", has_row.status().message());
      if (!has_row.value_or(false)) return has_row;
    } while (lines_.cells() == header_.names);  // Joined files repeat the header.
    row.line = lines_.first_line();
    row.problem = std::string(Decode(lines_.cells(), row).message());
    return true;
  }

  FilePosition position() const override { return lines_.end(); }

 private:
  absl::Status Decode(std::span<const std::string> cells, Row& row) const {
    // Separators at the end of a line mean nothing, in the header or in a row.
    std::span<const std::string> names = header_.names;
    while (names.back().empty() && names.size() > cells.size())
      names = names.first(names.size() - 1);
    while (cells.back().empty() && cells.size() > names.size())
      cells = cells.first(cells.size() - 1);
    if (cells.size() != names.size())
      return InvalidArgument("it has ", cells.size(), " cell(s), and the header has ",
                             names.size());
    for (size_t i = 0; i < fields_.size(); ++i) {
      absl::StatusOr<Tensor> cell = ReadCell(cells[header_.columns[i][0]], i);
      if (!cell.ok()) return InvalidArgument("'", fields_[i].name, "' ", cell.status().message());
      row.cells[i] = *std::move(cell);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> ReadCell(const std::string& text, size_t field) const {
    if (fields_[field].dtype != DType::kString) return ParseCsvNumber(text, styles_[field]);
    if (!IsValidUtf8(text)) return InvalidArgument("is not UTF-8; save the file as CSV UTF-8");
    return text.empty() && fields_[field].fallback ? Tensor() : Tensor::Scalar(text);
  }

  const std::unique_ptr<ReadableFile> file_;
  const std::string path_;
  const Header header_;
  const std::vector<NumberStyle> styles_;
  const std::span<const DataField> fields_;
  CsvLines lines_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowFile>> OpenCsv(const std::string& path, const CsvOptions& csv,
                                                 const RowFileOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> file, LocalFileSystem().OpenForReading(path));
  std::string start(4, '\0');
  ASSIGN_OR_RETURN(const size_t size, file->Read(0, start));
  RETURN_IF_ERROR(Within(path, TextOfFile(start.substr(0, size)).status()));
  Header header = FindHeader(*file, csv, options);
  if (header.names.empty()) {
    // Either there is nothing yet, or something keeps the first row from being read.
    const absl::Status status = CsvLines(file.get(), ',', {}, options.may_grow).Next().status();
    if (!status.ok()) return InvalidArgument(path, ":", status.message());
    return std::make_unique<CsvFile>(std::move(file), path, header, std::vector<NumberStyle>(),
                                     options);
  }
  RETURN_IF_ERROR(CheckHeader(header, path, options.fields));
  std::vector<NumberStyle> styles = FindStyles(*file, header, csv, options);
  return std::make_unique<CsvFile>(std::move(file), path, std::move(header), std::move(styles),
                                   options);
}

}  // namespace graphtap
