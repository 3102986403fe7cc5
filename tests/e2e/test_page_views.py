"""The views of media, text, tensors, the service, drift and the overview, in a browser."""

import base64
import io
import math
import os
import shlex
import struct
import time
import wave

import records
from browser import BACKSPACE, ENTER, ESCAPE, LEFT
from harness import DAEMON, counter_graph, job, wait_until
from incidents import root_model
from layered import layered_model, rows
from pages import PageCase, say
from records import field, varint

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")


def of_plugin(step, tag, plugin, dtype, shape, contents):
    dims = field(2, b"".join(field(2, b"\x08" + varint(size)) for size in shape))
    return records.event(step, tag, field(9, field(1, field(1, plugin)))
                         + field(8, bytes([8, dtype]) + dims + contents))


def pictures(step, count, tag="pictures"):
    strings = [b"1", b"1", *[PIXEL] * count]
    return of_plugin(step, tag, b"images", 7, [count + 2],
                     b"".join(field(8, one) for one in strings))


def sound(step):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes([128]) * 8000 * 60)
    return records.event(step, "sound", field(6,
                                              field(4, data.getvalue()) + field(5, b"audio/wav")))


class ViewTest(PageCase):
    def test_every_image_of_a_step_can_be_reached_and_enlarged(self):
        self.append("a run", pictures(0, 25, "a/very/long/tag/" * 8))
        self.show()
        self.visit("tab=media")
        self.await_equal(lambda: len(self.page.texts(".picture")), 25)
        self.assertEqual(self.page.texts(".owner"), ["a run"])
        self.assertGreater(self.property_of(".owner", "clientWidth"), 100)
        for place, number in [("first", 1), ("last", 25)]:
            self.page.click(f".picture:{place}-child")
            self.page.await_text("#picture h2", f"image {number}")
            self.await_equal(lambda: self.property_of("#picture img", "naturalWidth"), 1)
            self.page.press(ESCAPE)

    def test_the_step_box_names_what_is_shown_and_the_slider_drops_no_key(self):
        self.append("a", b"".join(pictures(10 * step, 1) for step in range(20)))
        self.show()
        self.visit("tab=media")

        def await_step(step):
            self.await_equal(lambda: (self.property_of(".stepper [type=text]", "value"),
                                      self.property_of(".picture img", "alt")),
                             (str(step), f"pictures at step {step}"))
        await_step(190)
        self.page.type(".stepper [type=range]", LEFT * 12)
        await_step(70)
        for typed, step in [("75", 70), ("34", 30), ("999", 190)]:
            self.page.type(".stepper [type=text]", BACKSPACE * 3 + typed + ENTER)
            await_step(step)

    def test_a_sound_can_be_sought_and_plays_on_through_a_new_step(self):
        self.append("a", sound(0))
        self.show()
        self.visit("tab=media")
        self.await_equal(lambda: self.property_of("audio", "duration"), 60)
        self.assertEqual(
            self.page.run("""
            const audio = window.heard = document.querySelector('audio');
            audio.currentTime = 30;
            return new Promise(resolve =>
              audio.addEventListener('seeked', () => resolve(audio.currentTime)))
        """), 30)
        self.append("a", sound(1))
        self.await_equal(lambda: self.property_of(".stepper [type=range]", "max"), "1")
        self.assertTrue(self.page.run("return window.heard.isConnected"))
        self.page.run("window.heard.dispatchEvent(new Event('ended'))")
        self.await_equal(lambda: self.property_of(".stepper [type=text]", "value"), "1")

    def test_text_and_curves_are_shown_as_such(self):
        curve = [4, 2, 0, 4, 0, 0, 0, 4, 4, 0, 2, 4, 0.5, 1, 0, 1, 0.5, 0]
        self.append(
            "a",
            say(1, "# Title\n\na | b\n--|--\n**1** | <i>2</i>") +
            of_plugin(1, "pr", b"pr_curves", 1, [6, 3], field(4, struct.pack("<18f", *curve))))
        self.show()
        self.visit("tab=text")
        self.await_texts(".texts :is(h4, th, td)", ["Title", "a", "b", "1", "<i>2</i>"])
        self.page.click("[data-tab=tensors]")
        self.page.find(".stage canvas")
        self.page.point(".plot", 20)
        self.page.await_text(".tip", "threshold 0.5precision 1recall 0.5")

    def test_a_histogram_has_numbers_hover_and_zoom(self):
        buckets = struct.pack("<9d", 0, 1, 5, 1, 2, 20, 2, 3, 7)
        self.append("a", of_plugin(1, "h", b"histograms", 2, [3, 3], field(4, buckets)))
        self.show()
        self.visit("tab=histograms")
        self.page.await_text(".stage", "32 values, from 0 to 3, median in 1 to 2")
        self.page.find(".plot canvas")
        self.page.point(".plot", 20)
        self.page.await_text(".tip", "1 to 220")
        self.page.point(".plot", 120, "down", 150, 200, "up")
        wait_until(lambda: "x" in self.view())
        self.page.point(".plot", 0)
        self.page.await_text(".tip", "2 to 37")

    def test_the_service_view_leads_to_a_failed_request_its_tensor_and_its_replay(self):
        self.publish("m/1", root_model())
        self.serve('record_requests = "failures"')
        for _ in range(20):
            self.predict()
        self.curl("/v1/models/m:predict", {"instances": [4, math.nan, 9]}, "-HX-Request-Id: it's")
        self.visit("tab=service")
        self.await_texts(".latest", ["m v121", "m v11", "m v1", "m v1", "m v1"])
        self.assertIn("loaded version 1", self.property_of(".mark.change", "title"))
        self.page.type("[aria-label^=p99]", ENTER)
        wait_until(lambda: 0 < len(self.page.texts(".row")) < 21)
        self.assertIn("slower_than", self.view())
        self.page.post("/back")
        self.page.find("[aria-label^=Failures] canvas")
        self.page.point("[aria-label^=Failures]", 200, "down", "up")
        self.await_equal(lambda: len(self.page.texts(".row")), 1)
        self.page.click(".row")
        self.page.click(".opens-tensor")
        self.await_texts("#tensor td", ["4", "NaN", "9"])
        self.assertEqual(self.page.texts("#tensor .odd"), ["NaN"])
        self.page.click(".heat-switch")
        self.page.find(".heat")
        self.page.press(ESCAPE)
        command, = self.page.texts("#replay code")
        self.assertIn("reproduced", self.call(*shlex.split(command)[1:]).stdout)

    def test_traffic_agrees_with_the_records(self):
        self.serve()
        for number in range(200):
            self.predict({"instances": [number % 10 - 1]})
        times = sorted(row["value"]["queue_seconds"] + row["value"]["run_seconds"]
                       for row in self.requests().values())

        def buckets():
            found = self.api("traffic", bucket=365 * 86400, **{
                "from": "1h",
                "to": "0s"
            })["versions"]
            return found and found[0]["buckets"][0]["requests"] == 200 and found[0]["buckets"]
        bucket, = wait_until(buckets)
        self.assertEqual(bucket["failures"], 20)
        self.assertTrue(times[98] <= bucket["p50"] <= times[101] and times[196] <= bucket["p99"])

    def test_drift_is_shown_over_time(self):
        self.publish("m/1", layered_model())
        self.serve('profile_every = "1s"')
        self.predict({"instances": rows(1000, 1)})
        wait_until(lambda: self.cat("logs", "--kind", "profile"))
        self.visit("tab=drift")
        with self.traffic(lambda step: self.predict({"instances": rows(20, step, shift=3)})):
            self.page.await_text(".verdict", "2 of the 8 columns of m have drifted")
            self.page.await_text(".card .title", "m: input x:2drifted")
            history = self.api("drift", tensor="x:2")["tensors"][0]["history"]
        self.assertTrue(history[0]["drifted"])
        self.assertLess(history[-1]["until"], time.time())

    def test_the_overview_counts_what_is_kept_and_leaves_a_selection_alone(self):
        self.write("count.pbtxt", counter_graph())
        self.write("c.toml", 'logdir = "logs"\n[rotation]\nmax_bytes = "4KiB"\n' + job(
            "a", "count.pbtxt", 'init = "init"', 'target = "say"', 'every = "0s"', "steps = 3000"))
        self.call("--config", "c.toml", program=DAEMON)
        self.show()
        self.visit("tab=overview")
        self.page.await_text("#overview td", "3,00")
        self.page.run("getSelection().selectAllChildren(document.querySelector('#overview th'))")
        segments = sorted(self.dir.glob("logs/a/events.*"))
        for segment in segments[:math.ceil(len(segments) / 2)]:
            os.unlink(segment)
        kept = len(self.call("cat", "logs", "--format=jsonl").stdout.splitlines())
        self.await_equal(lambda: self.page.texts("#overview td")[3], f"{kept:,}")
        self.assertEqual(self.page.run("return String(getSelection())").strip(), "Run")
        self.assertEqual(sum(tag["count"] for tag in self.api("tags")["tags"]), kept)

    def test_a_cancelled_login_is_a_page_that_says_what_to_do(self):
        self.show("logs", "--token-file", self.write("token", "a-made-up-token-of-some-length"))
        reply = self.fetch("/")
        self.assertEqual((reply.status, reply.headers.get_content_type()), (401, "text/html"))
        self.assertIn("the token as the password", reply.body)
