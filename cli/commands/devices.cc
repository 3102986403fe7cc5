#include "base/cores.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/output/streams.h"
#include "cli/output/table.h"
#include "daemon/values/json.h"
#include "runtime/device/backends.h"

namespace graphtap {
namespace {

class ListDevices final : public Command {
 public:
  Help Describe() const override {
    return {"devices", "List what graphs can run on, or say what a GPU lacks.",
            "graphtap devices --format json"};
  }

  void Declare(Flags& flags) override {
    flags.Choice("--format", format_, {"text", "json"}, "How to print the list (text)");
  }

  absl::Status Run() override {
    const int cores = CountCores();
    std::vector<Row> rows = {
        {"cpu", {"host", absl::StrCat(cores, cores == 1 ? " thread" : " threads")}}};
    const absl::StatusOr<gpu::Backend*> backend = gpu::FindBackend();
    if (backend.ok()) {
      for (const gpu::DeviceInfo& info : (*backend)->devices()) {
        rows.push_back({absl::StrCat("gpu:", rows.size() - 1), info});
      }
    }
    const absl::string_view missing = backend.status().message();
    return WriteOutput(format_ == "json" ? AsJson(rows, missing) : AsText(rows, missing));
  }

 private:
  struct Row {
    std::string device;
    gpu::DeviceInfo info;
  };

  static std::string AsText(const std::vector<Row>& rows, absl::string_view missing) {
    std::vector<std::vector<std::string>> cells;
    cells.reserve(rows.size());
    for (const auto& [device, info] : rows) {
      const std::string memory =
          info.memory_bytes == 0 ? "" : ", " + FormatBytes(info.memory_bytes);
      cells.push_back({device, info.name, info.details + memory});
    }
    std::string text;
    AppendTable(std::move(cells), "lll", text);
    if (!missing.empty()) absl::StrAppend(&text, "No GPU: ", EscapeControls(missing), "\n");
    return text;
  }

  static std::string AsJson(const std::vector<Row>& rows, absl::string_view missing) {
    std::string text;
    Json json(&text);
    json.Object([&] {
      json.Key("devices").Array(rows, [&](const Row& row) {
        json.Object([&] {
          json.Key("device").String(row.device);
          json.Key("name").String(row.info.name);
          json.Key("details").String(row.info.details);
          if (row.info.memory_bytes > 0) json.Key("memory_bytes").Number(row.info.memory_bytes);
        });
      });
      if (!missing.empty()) json.Key("no_gpu").String(missing);
    });
    return text + "\n";
  }

  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> DevicesCommand() { return std::make_unique<ListDevices>(); }

}  // namespace graphtap
