#include "graphtap/runtime/npy.h"

#include "runtime/tensor/tensor_proto.h"
#include "runtime/tensor/types.h"
#include "tests/runtime/run_graph.h"

namespace graphtap {
namespace {

using std::string_literals::operator""s;

std::string Npy(const std::string& descr, const std::string& shape, const std::string& data,
                bool fortran = false) {
  const std::string header =
      absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", fortran ? "True" : "False",
                   ", 'shape': (", shape, "), }\n");
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(NpyTest, ReadsWhatNumPySaves) {
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'>i2'", "2,", "\1\0\0\2"s)))), "int16[2] [256 2]");
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'|u1'", "2, 3", "\0\3\1\4\2\5"s, true)))),
            "uint8[2,3] [[0 1 2]\n [3 4 5]]");
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'|S1'", "2, 2", "acbd", true)))),
            "string[2,2] [[\"a\" \"b\"]\n [\"c\" \"d\"]]");
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'<U2'", "", "\xe9\0\0\0\0\0\0\0"s)))), "string[] \"é\"");
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'>U1'", "1L,", "\0\0\x20\xac"s)))), "string[1] [\"€\"]");
  EXPECT_EQ(Show(Must(ParseNpy(Npy("'|S3'", "2,", "a\0bc\0\0"s)))),
            "string[2] [\"a\\000b\" \"c\"]");
  EXPECT_EQ(
      Must(ParseNpy(Npy("'>c8'", "", "\x3f\x80\0\0\x40\0\0\0"s))).values<std::complex<float>>()[0],
      std::complex<float>(1, 2));
}

TEST(NpyTest, SaysWhyItCannotRead) {
  EXPECT_THAT(ParseNpy(Npy("'|O'", "1,", "")), FailsWith("pickled"));
  EXPECT_THAT(ParseNpy(Npy("[('a', '<i4')]", "1,", "")), FailsWith("named fields"));
  EXPECT_THAT(ParseNpy(Npy("'<f4'", "4000000000, 9", "abcd")), FailsWith("has 4 bytes of data"));
  EXPECT_THAT(ParseNpy("PK\3\4..."), FailsWith(".npz"));
  const std::string whole = Npy("'<f4'", "1,", "abcd");
  for (size_t cut = 0; cut < whole.size(); ++cut)
    EXPECT_FALSE(ParseNpy(whole.substr(0, cut)).ok()) << cut;
}

TEST(NpyTest, EveryDTypeSurvivesBothEncodings) {
  int dtypes = 0;
  for (int number = 1; number < 32; ++number) {
    Dispatch(kNumberTypes + kBoolType, static_cast<DType>(number), [&]<typename T>() {
      const Tensor tensor = Tensor::Of<T>({1, 2}, {T(1), T(0)});
      for (const Tensor& copy :
           {Must(ParseNpy(Must(EncodeNpy(tensor)))), Must(FromProto(ToProto(tensor)))}) {
        EXPECT_EQ(Show(copy), Show(tensor));
        EXPECT_TRUE(std::ranges::equal(copy.bytes(), tensor.bytes()));
      }
      ++dtypes;
    });
  }
  EXPECT_EQ(dtypes, 15);
  EXPECT_THAT(Must(EncodeNpy(Text("ab"))), HasSubstr("'descr': '|S2'"));
}

}  // namespace
}  // namespace graphtap
