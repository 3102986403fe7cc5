#include "base/cores.h"
#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/models/headings.h"
#include "cli/models/kernel_checks.h"
#include "present/json.h"
#include "present/table.h"
#include "program/streams.h"
#include "runtime/device/backends.h"

namespace graphtap {
namespace {

class Devices final : public Command {
 public:
  Help Describe() const override {
    return {kDevicesHeading.name, kDevicesHeading.summary,
            "graphtap devices --format json\ngraphtap devices --check"};
  }

  void Declare(Flags& flags) override {
    flags.Choice("--format", format_, {"text", "json"}, "How to print the list (text)");
    flags.Switch("--check", checks_,
                 "Compare each GPU kernel with the CPU's, and name any that differ");
  }

  absl::Status Run() override { return checks_ ? Check() : List(); }

 private:
  struct Row {
    std::string device;
    gpu::DeviceInfo info;
  };

  absl::Status Check() const {
    ASSIGN_OR_RETURN(const KernelReport report, CheckKernels());
    RETURN_IF_ERROR(WriteOutput(format_ == "json" ? AsJson(report) : AsText(report)));
    if (report.differences.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError("the GPU does not compute what the CPU does");
  }

  static std::string AsText(const KernelReport& report) {
    std::string text;
    for (const auto& [name, difference] : report.differences)
      absl::StrAppend(&text, name, ": ", EscapeControls(difference), "\n");
    return absl::StrCat(text, EscapeControls(report.device), ": ", report.cases,
                        " cases, of which ", report.differences.size(), " differ from the CPU\n");
  }

  static std::string AsJson(const KernelReport& report) {
    std::string text;
    Json json(&text);
    json.Object([&] {
      json.Key("device").String(report.device);
      json.Key("cases").Number(report.cases);
      json.Key("differences").Array(report.differences, [&](const auto& difference) {
        json.Object([&] {
          json.Key("case").String(difference.name);
          json.Key("text").String(difference.text);
        });
      });
    });
    return text + "\n";
  }

  absl::Status List() const {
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
  bool checks_ = false;
};

}  // namespace

std::unique_ptr<Command> DevicesCommand() { return std::make_unique<Devices>(); }

}  // namespace graphtap
