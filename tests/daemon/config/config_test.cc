#include "daemon/config/config.h"

#include "daemon/config/reloading.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class ConfigTest : public testing::Test {
 protected:
  absl::StatusOr<Config> Load(const std::string& text) {
    Must(WriteFile(LocalFileSystem(), dir / "c.toml", text));
    return LoadConfig(dir / "c.toml");
  }

  const TempDir dir;
  const std::string job = "[[job]]\nname = 'a'\nmodel = 'm.pb'\n";
};

TEST_F(ConfigTest, ReadsEveryKeyAsPeopleSaveIt) {
  const Config config =
      Must(Load("\xef\xbb\xbflogdir = 'logs'\r\ndurability = "
                "'Synced'\r\n\r\n[rotation]\r\nmax_bytes = '2 mib'\r\nmax_age = '1d'\r\n" +
                job +
                "every = '0s'\nsteps = 1e3\nfeeds = { 'x:0' = '/data/x.npy' }\nfetch = 'y'\ntarget "
                "= ['t', 'u']\non_error = 'STOP'\n"));
  EXPECT_EQ(config.logdir, dir / "logs");
  EXPECT_EQ(config.writer.durability, Durability::kSynced);
  EXPECT_EQ(config.writer.max_segment_bytes, 2 << 20);
  EXPECT_EQ(config.writer.max_segment_age, absl::Hours(24));
  const JobConfig& first = *config.jobs.at(0);
  EXPECT_EQ(first.model.path, dir / "m.pb");
  EXPECT_EQ(first.every, absl::ZeroDuration());
  EXPECT_EQ(first.steps, 1000);
  EXPECT_THAT(first.model.feeds, ElementsAre(FieldsAre("x:0", "/data/x.npy", testing::_)));
  EXPECT_THAT(first.model.fetches, ElementsAre("y"));
  EXPECT_THAT(first.model.targets, ElementsAre("t", "u"));
  EXPECT_TRUE(first.stop_on_error);
  EXPECT_THAT(first.model.session.writable_directories.value(), IsEmpty());
}

TEST_F(ConfigTest, AMistakeNamesFileLineAndKey) {
  const std::string top = "logdir = 'l'\n";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {job, "c.toml:1: logdir: is missing"},
      {top, "c.toml:1: job: there must be at least one"},
      {"LogDir = 'l'\n" + job, "c.toml:1: LogDir: unknown key; did you mean 'logdir'?"},
      {top + "durability = 'fast'\n" + job, "c.toml:2: durability: must be one of"},
      {top + "[rotation]\nmax_bytes = 'big'\n" + job, "c.toml:3: rotation.max_bytes: "},
      {top + "[rotation]\nmax_age = '0s'\n" + job,
       "c.toml:3: rotation.max_age: must be more than zero"},
      {top + "[job]\nname = 'a'\n", "c.toml:2: job: needs double brackets"},
      {top + job + "colour = 1\n",
       "c.toml:5: job.colour: unknown key; the keys here are name, model"},
      {top + job + "every = 5\n", "c.toml:5: job.every: needs a unit"},
      {top + job + "steps = 5\n", "c.toml:5: job.steps: needs `every`"},
      {top + job + "every = '1s'\n", "job.target: a step would do nothing"},
      {top + job + "fetch = [1]\n", "c.toml:5: job.fetch: must be a list"},
      {top + job + job, "c.toml:6: job.name: another job is called 'a'"},
      {top + "[[job]]\nname = '../a'\nmodel = 'm'\n", "c.toml:3: job.name: names a directory"},
      {top + "listen = 'example.com:80'\n" + job,
       "c.toml:2: listen: 'example.com:80' is not an IP"},
      {top + "listen = '[::]:80'\n" + job, "other machines can reach [::]:80"},
      {top + "auth = 'token'\n" + job, "c.toml:2: auth: needs a token_file"},
      {top + job + "serve = 'yes'\n", "c.toml:5: job.serve: must be true or false"},
      {top + job + "outputs = { y = 'y' }\n", "job.outputs: needs serve = true"},
      {top + job + "sample_requests = 0.1\n", "needs record_requests"},
      {top + job + "labels = { stable = 'one' }\n", "job.labels.stable: must be whole numbers"},
      {top + job + "checkpoint = true\n", "job.checkpoint: needs steps to follow"},
      {top + job + "[job.infeed]\nfiles = 'd.csv'\n", "c.toml:5: job.infeed.feeds: must say where"},
      {top + job + "target = 't'\non_error = 'continue'\n[job.infeed]\nenqueue = 'e'\n",
       "c.toml:6: job.on_error: must be \"stop\""},
      {top + "oops\n", "c.toml:2: "},
  };
  for (const auto& [text, error] : mistakes) EXPECT_THAT(Load(text), FailsWith(error)) << text;
}

TEST_F(ConfigTest, AReloadChangesOnlyTheSettingsThatAreListed) {
  const std::string top = "logdir = 'l'\n";
  const Config running = Must(Load(top + job));
  const auto reload = [&](const std::string& lines) {
    return CheckReloadable(running, Must(Load(top + lines + job)));
  };
  for (const char* const lines :
       {"stuck_after = '1h'\nshutdown_timeout = '1s'\n", "auth = 'none'\n",
        "writable_directories = 'w'\n", "[http]\nallowed_hosts = 'h'\n",
        "[dashboard]\nenabled = false\n", "[rotation]\nmax_age = '60m'\n"}) {
    EXPECT_EQ(reload(lines), absl::OkStatus()) << lines;
  }
  const std::vector<std::pair<std::string, std::string>> refused = {
      {"on_load_error = 'retry'\n", "on_load_error"},
      {"listen = 'localhost:1'\n", "listen"},
      {"write_timeout = '1s'\n", "write_timeout"},
      {"[rotation]\nmax_age = '61m'\n", "[rotation]"},
      {"[retention]\nmax_age = '1d'\n", "[retention]"},
      {"[http]\nidle_timeout = '1s'\n", "the limits in [http]"},
      {"[dashboard]\nmax_metric_scalars = 1\n", "dashboard.max_metric_scalars"}};
  for (const auto& [lines, name] : refused)
    EXPECT_THAT(reload(lines), FailsWith("a change to " + name + " needs a restart"));
}

}  // namespace
}  // namespace graphtap
