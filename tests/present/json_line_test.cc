#include "present/json_line.h"

#include <random>

#include "present/json.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

TEST(JsonLinesTest, AScalarIsTheSameWhateverLinesCameBefore) {
  std::mt19937 random(1);
  const auto one_of = [&]<typename T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  JsonLines lines;
  for (int i = 0; i < 3000; ++i) {
    Batch batch;
    batch.run = one_of({"", "a\"b"});
    batch.file = one_of({"", "events\xff"});
    const Value value = {.offset = random(),
                         .wall_time = one_of({0.0, -0.0, 1.7e9, 1.25, std::nan("")}),
                         .step = one_of({0, -3}),
                         .kind = Kind::kScalar,
                         .is_float32 = i % 2 == 0,
                         .scalar = one_of({0.5, -0.0, 3.0, HUGE_VAL}),
                         .tag = one_of({"", "loss", "a\n"}),
                         .request_id = one_of({"", "", "r"})};
    std::string wanted;
    Json json(&wanted);
    json.Object([&] { AddValue(batch.run, batch.file, value, TensorForm::kElements, json); });
    std::string got;
    lines.Append(batch, value, got);
    ASSERT_EQ(got, wanted + "\n");
  }
}

}  // namespace
}  // namespace graphtap
