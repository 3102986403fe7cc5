"""What a checkpoint holds, and which model may go on from it."""

import shutil

from harness import DAEMON, ROOT, constant, job, wait_until
from service import ServiceCase, node, placeholder, queue, saved_model

INFEED = ["[job.infeed]", 'files = "data/*.csv"', "batch_size = 1", 'feeds = { x = "x" }']


def scaled_total(start, scale):
    """`y` is `scale` times a variable, which begins at `start` and gains each row."""
    return (placeholder("x", dims=[-1]) + constant("axis", "DT_INT32", "")
            + constant("start", "DT_FLOAT", f"float_val: {start}")
            + constant("scale", "DT_FLOAT", f"float_val: {scale}")
            + node("v", "VariableV2", dtype="type: DT_FLOAT", shape="shape {}")
            + node("init", "Assign", "v", "start") + node("sum", "Sum", "x", "axis")
            + node("total", "AssignAdd", "v", "sum") + node("y", "Mul", "total", "scale"))


class CheckpointTest(ServiceCase):
    def setUp(self):
        super().setUp()
        self.write("home/data/1.csv", "x\n1\n1\n")
        self.write("home/data/2.csv", "x\n1\n1\n")

    def run_job(self, steps, *lines, model="m", fetch='"y"', home="home", status=0):
        self.write(f"{home}/c.toml", 'logdir = "logs"\n' + job(
            "a", model, 'init = "init"', f"fetch = {fetch}", f"steps = {steps}", *lines, *INFEED))
        return self.call("--config", f"{home}/c.toml", program=DAEMON, status=status).stderr

    def values(self, tag="y", home="home"):
        return [row["value"] for row in self.cat(f"{home}/logs", "--tag", tag)]

    def test_a_restart_keeps_to_the_version_that_made_the_checkpoint(self):
        self.publish("home/m/1", saved_model(scaled_total(0, 10)))
        self.run_job(1)
        self.publish("home/m/2", saved_model(scaled_total(50, 100)))
        self.run_job(2)
        self.assertIn("version 1 of the model made it", self.run_job(3, "versions = [2]", status=1))
        shutil.rmtree(self.dir / "home/m/1")
        self.assertIn("version 1 of the model made it", self.run_job(3, status=1))
        self.run_job(3, "adopt_checkpoint = true")
        self.run_job(4)
        self.assertEqual(self.values(), [10, 20, 300, 400])

    def test_a_lone_model_that_was_replaced_does_not_get_the_old_ones_variables(self):
        self.write("home/m.pbtxt", scaled_total(0, 10))
        self.run_job(1, model="m.pbtxt")
        self.write("home/m.pbtxt", scaled_total(0, 100))
        self.assertIn("the model has changed", self.run_job(2, model="m.pbtxt", status=1))

    def test_a_reload_before_the_first_checkpoint_keeps_the_version_too(self):
        def configure(every):
            self.configure(job("a", "m", 'init = "init"', 'fetch = "y"', f'every = "{every}"',
                               *INFEED).replace("data/", "home/data/"))

        self.publish("m/1", saved_model(scaled_total(0, 10)))
        configure("1h")
        self.launch()
        wait_until(lambda: self.jobs()["a"]["steps"])
        self.publish("m/2", saved_model(scaled_total(50, 100)))
        configure("0s")
        self.admin("reload")
        wait_until(lambda: self.jobs()["a"]["state"] == "finished")
        self.assertEqual(self.values(home="."), [10, 20, 30, 40])

    def test_tables_queues_and_random_streams_go_on_after_the_directory_has_moved(self):
        graph = (scaled_total(0, 1) + constant("key", "DT_INT64", "")
                 + constant("scalar", "DT_INT32", "tensor_shape { dim { size: 0 } }")
                 + node("noise", "RandomUniform", "scalar", dtype="type: DT_FLOAT", seed="i: 1")
                 + node("table", "MutableHashTableV2", key_dtype="type: DT_INT64",
                        value_dtype="type: DT_FLOAT")
                 + node("last", "LookupTableFindV2", "table", "key", "start")
                 + node("keep", "LookupTableInsertV2", "table", "key", "y", "^last")
                 + queue("q", 10, "y") + node("size", "QueueSizeV2", "q", "^q_put", "^keep"))
        fetch = '["noise", "last", "size"]'
        self.write("home/m.pbtxt", graph)
        shutil.copytree(self.dir / "home", self.dir / "unbroken")
        self.run_job(4, model="m.pbtxt", fetch=fetch, home="unbroken")
        self.run_job(3, model="m.pbtxt", fetch=fetch)
        (self.dir / "home").rename(self.dir / "moved")
        self.run_job(9, model="m.pbtxt", fetch=fetch, home="moved")
        self.assertEqual(len(set(self.values("noise", "moved"))), 4)
        self.assertEqual(self.values("noise", "moved"), self.values("noise", "unbroken"))
        self.assertEqual((self.values("last", "moved"), self.values("size", "moved")),
                         ([0, 1, 2, 3], [1, 2, 3, 4]))

    def test_golden_checkpoints_of_every_format_version_go_on_where_they_were(self):
        goldens = sorted((ROOT / "tests/golden/checkpoints").iterdir())
        self.assertEqual([golden.name for golden in goldens], ["v1", "v2"])
        for golden in goldens:
            with self.subTest(golden.name):
                shutil.copytree(golden, self.dir / golden.name)
                self.call("--config", f"{golden.name}/c.toml", program=DAEMON)
                self.assertEqual(self.values(home=golden.name), [100, 150, 210])

    def test_a_checkpoint_that_names_no_version_is_not_guessed_at(self):
        shutil.copytree(ROOT / "tests/golden/checkpoints/v1", self.dir / "v1")
        self.publish("v1/model/2", saved_model(scaled_total(50, 100)))
        self.assertIn("versions = [1]",
                      self.call("--config", "v1/c.toml", program=DAEMON, status=1).stderr)
        config = (self.dir / "v1/c.toml").read_text()
        self.write("v1/c.toml", config.replace("[job.infeed]", "versions = [1]\n[job.infeed]"))
        self.call("--config", "v1/c.toml", program=DAEMON)
        self.assertEqual(self.values(home="v1"), [100, 150, 210])
