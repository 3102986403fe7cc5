"""A served model that gives a NaN, fails or is slow, as its input says."""

from dashboards import DashboardCase
from harness import constant
from service import floats, node, placeholder, saved_model, signature

NAN, FAIL = -1.5, 5000.0
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE}-00f067aa0ba902b7-01"


def root_graph():
    """y is the square root of x. It prints a word, and asserts that x is under 1000."""
    return (placeholder("x", dims=[-1]) + constant("most", "DT_FLOAT", "float_val: 1000")
            + constant("axis", "DT_INT32", "") + constant("word", "DT_STRING", 'string_val: "hi"')
            + node("say", "PrintV2", "word") + node("small", "Less", "x", "most")
            + node("fine", "All", "small", "axis") + node("check", "Assert", "fine", "x", "^say")
            + node("root", "Sqrt", "x", "^check") + node("y", "Identity", "root")
            + node("unused", "Neg", "x"))


def root_model():
    return saved_model(root_graph(),
                       signature("serving_default", {"x": floats("x")}, {"y": floats("y")}))


class IncidentCase(DashboardCase):
    def serve_flags(self, *flags):
        """Serves `m` with no config file. It is root_model, unless the test has made another."""
        if not (self.dir / "m").exists():
            self.publish("m/1", root_model())
        self.launch("--model", "m=m", "--logdir", "logs", "--listen", "127.0.0.1:0", *flags)

    def ask(self, x, request_id, *headers):
        flags = [f"-H{header}" for header in (f"X-Request-Id: {request_id}", *headers)]
        return self.curl("/v1/models/m:predict", {"instances": [x]}, *flags)

    def found(self, *flags, path="logs"):
        return [(row["kind"], row.get("request_id")) for row in self.cat(path, *flags)]

    def stored_bytes(self, path="logs"):
        """Of every file, once the archives have been opened."""
        self.call("unarchive", path)
        return b"".join(file.read_bytes() for file in (self.dir / path).rglob("*")
                        if file.is_file())
