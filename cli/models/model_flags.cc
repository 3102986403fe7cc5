#include "cli/models/model_flags.h"

#include "base/status.h"
#include "base/units.h"
#include "cli/models/model_path.h"
#include "cli/models/model_run.h"
#include "recorder/signatures.h"
#include "runtime/load/model_file.h"

namespace graphtap {

void ModelFlags::Declare(Flags& flags) {
  flags.Argument("MODEL", spec.path, kModelHelp);
  flags.Option("--signature", "KEY", spec.signature,
               "Feed and fetch by this signature's names; with no --fetch, fetch all");
  flags.Option("--tag", "TAG", spec.tags,
               "Load the SavedModel's graph that has these tags (serve)");
  flags.Option("--feed", "NAME=FILE.npy", feeds, "A value for a tensor");
  flags.Option("--fetch", "NAME", spec.fetches, "A tensor to compute");
  flags.Option("--target", "NODE", spec.targets, "A node to run for its effects");
  flags.Option("--init", "NODE", spec.init, "A node to run once, before the first step");
  flags.Count("--steps", steps, 1, std::numeric_limits<int64_t>::max(), "How many steps to run");
  flags.Choice("--device", device, {"cpu", "gpu", "auto"}, "Where to run (cpu)");
  flags.Switch("--tf32", spec.session.allow_tf32,
               "Let a GPU use TF32 for products and convolutions: faster, and less exact");
  flags.Choice("--precision", precision, {"float32", "bfloat16"},
               "That of a CPU's matrix products (float32)");
  flags.Count("--threads", threads, 1, 4096,
              "The most threads that a large op may use (every core)");
  flags.Parsed("--step-timeout", "DURATION", spec.step_timeout, ParsePositiveDuration,
               "Fail a step that takes longer (10m)");
  flags.Parsed("--step-memory,--max-step-bytes", "SIZE", spec.session.max_step_bytes, ParseBytes,
               "Fail a step whose tensors need more (16GiB)");
  watch.Declare(flags);
  flags.Switch("--run-pruned", spec.runs_pruned,
               "Also run the prints and asserts that nothing depends on");
  flags.Option("--logdir", "DIR", logdir, "Record prints, asserts and fetches in this run");
  flags.Option("-o,--out", "DIR", out, "Write the last step's k-th fetch to DIR/k.npy");
  flags.Option("--trace", "FILE.json", trace, "Write each node's time and each copy, for Perfetto");
}

absl::Status ModelFlags::CompleteSpec() {
  spec.path = ResolveModelPath(spec.path);
  if (spec.signature.empty() && spec.fetches.empty() && spec.targets.empty() && spec.init.empty()) {
    ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(spec.path));
    if (file.kind == ModelFile::Kind::kGraphDef)
      return WrongUsage("Say what to run, with --fetch or --target.");
    spec.signature = kDefaultSignature;
  }
  for (const auto& [name, path] : feeds) spec.feeds.push_back({name, path});
  spec.session.threads = static_cast<int>(threads);
  spec.session.allow_bfloat16 = precision == "bfloat16";
  watch.ApplyTo(spec);
  ASSIGN_OR_RETURN(spec.session.device, ChooseDeviceAloud(device));
  return absl::OkStatus();
}

}  // namespace graphtap
