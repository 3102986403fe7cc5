// Logs one value of every kind from a pretend training loop. Then: tensorboard --logdir LOGDIR

#include <cmath>
#include <iostream>
#include <vector>

#include "graphtap/writer/run_writer.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: train LOGDIR\n";
    return 2;
  }
  const auto opened = graphtap::RunWriter::Open(argv[1]);
  if (!opened.ok()) {
    std::cerr << opened.status() << '\n';
    return 1;
  }
  graphtap::RunWriter& run = **opened;

  absl::Status status = run.Write(
      0, graphtap::Summary().HParams({{"rate", 0.01}, {"optimizer", "sgd"}, {"warm", true}}));
  // A GraphDef with one node, in place of a model's file.
  status.Update(run.WriteGraph("\x0a\x0d\x0a\x05train\x12\x04NoOp"));

  std::vector<float> wave(8000);
  std::vector<uint8_t> pixels(32 * 32 * 3);
  for (int step = 0; step < 10; ++step) {
    for (size_t i = 0; i < wave.size(); ++i)
      wave[i] = std::sin(static_cast<float>(i * (step + 1)) / 10);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint8_t>(i * step);
    status.Update(run.Scalar("loss", 1.0 / (step + 1), step));
    status.Update(run.Write(step, graphtap::Summary()
                                      .Histogram("weights", wave)
                                      .Text("notes", "**all** is well")
                                      .Image("filter", {.width = 32, .height = 32, .bytes = pixels})
                                      .Audio("tone", {.sample_rate = 8000, .samples = wave})
                                      .Tensor("state", wave, std::array<int64_t, 2>{80, 100})));
  }
  status.Update(run.Close());
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
