#include "daemon/data/csv_cells.h"

#include <gmock/gmock.h>

namespace graphtap {
namespace {

using testing::ElementsAre;

std::vector<std::string> CellsOf(absl::string_view line, char separator = ',') {
  CsvCells row(separator);
  EXPECT_TRUE(row.AddLine(line)) << line;
  return row.cells();
}

TEST(CsvCellsTest, DropsBlanksOnlyOutsideQuotes) {
  EXPECT_THAT(CellsOf(" a b\t, \" c \" ,,\r\n"), ElementsAre("a b", " c ", "", ""));
  EXPECT_THAT(CellsOf("\t a \t\t", '\t'), ElementsAre("", "a", "", ""));
}

TEST(CsvCellsTest, KeepsAQuoteThatNeitherOpensNorClosesACell) {
  EXPECT_THAT(CellsOf(R"(5" nail,"say ""hi"", twice","a"b")"),
              ElementsAre(R"(5" nail)", R"(say "hi", twice)", R"(a"b)"));
}

TEST(CsvCellsTest, AQuotedCellGoesOnOverLines) {
  CsvCells row(';');
  EXPECT_FALSE(row.AddLine("1;\"a;\"\"\r\n"));
  EXPECT_TRUE(row.AddLine("b\";2"));
  EXPECT_THAT(row.cells(), ElementsAre("1", "a;\"\r\nb", "2"));
}

}  // namespace
}  // namespace graphtap
