"""Served inputs that have a stored value, which a request may replace."""

from harness import wait_until
from service import ServiceCase, floats, node, placeholder, saved_model, signature

DEFAULT = 'defaults { key: "gain" value { dtype: DT_FLOAT float_val: 2 } } method_name'
GRAPH = (placeholder("x", dims=[-1]) + placeholder("gain") + node("y", "Mul", "x", "gain")
         + node("opposite", "Neg", "gain"))
GAIN = ("gain", "DT_FLOAT", None)
MODEL = saved_model(GRAPH, *(text.replace("method_name", DEFAULT) for text in [
    signature("serving_default", {"x": floats("x"), "gain": GAIN}, {"y": floats("y")}),
    signature("alone", {"gain": GAIN}, {"y": ("opposite", "DT_FLOAT", None)})]))


class OptionalInputTest(ServiceCase):
    def setUp(self):
        super().setUp()
        self.publish("m/1", MODEL)

    def test_a_request_gets_its_own_value_or_else_the_stored_one(self):
        self.serve()
        for body, expected in [
                ({"inputs": {"x": [1, 2], "gain": 10}}, {"outputs": [10, 20]}),
                ({"inputs": {"x": [1, 2]}}, {"outputs": [2, 4]}),
                ({"instances": [1, 2]}, {"predictions": [2, 4]}),
                ({"instances": [{"x": 1, "gain": 5}, {"x": 2, "gain": 7}]},
                 {"predictions": [5, 14]}),
                ({"signature_name": "alone", "inputs": 3}, {"outputs": -3}),
                ({"signature_name": "alone", "inputs": {}}, {"outputs": -2})]:
            self.assertEqual(self.predict(body).body, expected)
        self.assertEqual(self.predict({"instances": [{"x": 1}, {"x": 2, "gain": 7}]}).status, 400)
        self.assertIn("optionally gain",
                      self.predict({"inputs": {"x": [1], "gian": 3}}).body["error"])
        self.assertIn('"gain"', self.curl("/v1/models/m/metadata").body)

    def test_such_a_request_is_tapped_and_replayed_like_any_other(self):
        self.serve('taps = ["y"]', 'record_requests = "all"')
        self.predict({"inputs": {"x": [1], "gain": 10}}, "mine")
        wait_until(lambda: "mine" in self.requests())
        self.assertEqual([row["value"] for row in self.cat("logs", "--tag", "y/max")], [10])
        self.assertIn("same", self.call("replay", "logs", "--request", "mine").stdout)
