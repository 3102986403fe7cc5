// Prints each scalar under a directory as it is written, and resumes where it left off.

#include <poll.h>

#include <iostream>

#include "graphtap/reader/log_reader.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: follow LOGDIR CURSOR_FILE\n";
    return 2;
  }
  graphtap::FileSystem& files = graphtap::LocalFileSystem();
  const auto reader = graphtap::LogReader::Open(
      argv[1], {.filter = {.kinds = {graphtap::Kind::kScalar}},
                .follow = true,
                .cursor = graphtap::ReadFile(files, argv[2], 1 << 30).value_or("")});
  absl::Status status = reader.status();
  for (graphtap::Batch batch; status.ok();) {
    if ((*reader)->Next(batch)) {
      for (const graphtap::Notice& notice : batch.notices) std::cerr << notice.ToString() << '\n';
      for (const graphtap::Value& value : batch.values) {
        std::cout << batch.run << ' ' << value.tag << ' ' << value.step << ' ' << value.scalar
                  << '\n';
      }
      std::cout.flush();
      status = graphtap::ReplaceFile(files, argv[2], (*reader)->Cursor());
    } else {
      pollfd news{(*reader)->descriptor(), POLLIN};  // Or add it to your own event loop.
      poll(&news, 1, -1);
    }
  }
  std::cerr << status << '\n';
  return 1;
}
