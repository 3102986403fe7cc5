// Prints each scalar under a directory as it is written, and resumes where it left off.

#include <poll.h>

#include <iostream>

#include "graphtap/reader/cursor_file.h"
#include "graphtap/reader/log_reader.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: follow LOGDIR CURSOR_FILE\n";
    return 2;
  }
  graphtap::CursorFile cursor(argv[2]);
  const absl::StatusOr<std::string> position = cursor.Load();
  if (!position.ok()) {
    std::cerr << position.status() << '\n';
    return 1;
  }
  const auto reader = graphtap::LogReader::Open(
      argv[1],
      {.filter = {.kinds = {graphtap::Kind::kScalar}}, .follow = true, .cursor = *position});
  std::cout.precision(17);  // Six digits, the default, would round the values.
  absl::Status status = reader.status();
  for (graphtap::Batch batch; status.ok();) {
    if ((*reader)->Next(batch)) {
      for (const graphtap::Notice& notice : batch.notices) std::cerr << notice.ToString() << '\n';
      for (const graphtap::Value& value : batch.values) {
        std::cout << batch.run << ' ' << value.tag << ' ' << value.step << ' ' << value.scalar
                  << '\n';
      }
      std::cout.flush();
      status = cursor.Save(**reader);
    } else {
      pollfd news{(*reader)->descriptor(), POLLIN};  // Or add it to your own event loop.
      poll(&news, 1, -1);
    }
  }
  std::cerr << status << '\n';
  return 1;
}
