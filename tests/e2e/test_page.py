"""The dashboard's main flows, in a browser. The test_page_ files try each of its parts."""

import math
import urllib.parse

import records
from browser import ENTER, ESCAPE, HOME, UP
from harness import DAEMON, THERMOSTAT, job, wait_until
from incidents import NAN, TRACE, TRACEPARENT, root_model
from pages import PageCase, say

# How far up the chart the first run's colour reaches, from 0 to 1.
HEIGHT_OF_INK = """
    const canvas = document.querySelector('.plot canvas');
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < data.length; i += 4) {
      if (data[i + 3] > 60 && data[i + 2] > data[i] + 100) return 1 - i / data.length;
    }
"""


class PageTest(PageCase):
    def test_an_empty_page_fills_as_records_come_and_loads_nothing_from_elsewhere(self):
        self.show()
        self.visit()
        self.page.await_text("#cards-note", "Nothing has been recorded")
        self.append("a", records.scalars(range(3), "loss") + say(2, "hello"))
        self.page.await_text(".card", "3 points")
        self.await_rows(["hello"])
        self.append("b", records.scalar(9, "loss", 0.125))
        self.page.await_text(".card", "4 points")
        self.assertEqual(self.page.texts(".latest > span"), ["a2", "b0.125"])
        sources = self.page.run("return performance.getEntriesByType('resource').map(e => e.name)")
        self.assertEqual({urllib.parse.urlsplit(url).netloc for url in sources},
                         {f"127.0.0.1:{self.proxy.port}"})

    def test_a_nan_reply_is_marked_and_requests_are_found_by_trace_header_and_status(self):
        self.publish("m/1", root_model())
        self.serve('record_headers = ["x-customer"]')
        for name, x, header in [("traced", 4, f"traceparent: {TRACEPARENT}"),
                                ("named", 9, "x-customer: <b>ann</b>"), ("bad", NAN, "x-other: 1")]:
            self.curl("/v1/models/m:predict", {"instances": [x]}, f"-HX-Request-Id: {name}",
                      f"-H{header}")
        self.visit("tab=log")
        self.page.await_text("#rows", "the reply has a NaN or an infinity")
        self.page.await_text("#rows", "started by graphtapd")

        def await_only(name):
            wait_until(lambda: [text.split()[2] for text in self.page.texts(".row > :last-child")
                                if text.startswith("200")] == [f"{name},"])
        for field, text, name in [("trace_id", TRACE, "traced"), ("status", "nonfinite", "bad"),
                                  ("header", "x-customer=<b>ann</b>", "named")]:
            self.visit("tab=log")
            self.page.type(f"#{field}", text + ENTER)
            await_only(name)
        self.page.click(".row")
        self.page.await_text("#story", "x-customer: <b>ann</b>")

    def test_a_story_has_every_digit(self):
        plugin = records.field(9, records.field(1, records.field(1, b"scalars")))
        large = records.field(8, b"\x08\x09\x50" + records.varint(2**62 + 1))
        self.append("a", records.event(1, "id", plugin + large) + records.scalar(1, "x", 2**30)
                    + say(1, "hello"))
        self.show()
        self.visit()
        self.await_rows(["hello"])
        self.page.click(".row")
        self.page.await_text("#story", str(2**62 + 1))
        self.page.await_text("#story", str(2**30))

    def test_a_lone_spike_and_a_nan_show_and_zooming_reaches_their_points(self):
        special = {5000: 100, 15_000: math.nan}
        self.append("a", b"".join(records.scalar(step, "x", special.get(step, 1))
                                  for step in range(20_000)))
        self.show()
        self.visit()
        self.page.await_text(".card", "20,000 points, as mean and extremes")
        self.assertGreater(self.page.run(HEIGHT_OF_INK), 0.9)
        self.page.click(".mark.odd")
        wait_until(lambda: self.page.texts(".card .note")[0].endswith("points"))
        self.page.click(".mark.odd")
        self.page.await_text("#story", "step 15,000")
        self.page.await_text(".entry pre", "NaN")

        self.page.click("#story-close")
        self.page.click("#unzoom")
        self.page.await_text(".card", "20,000 points")
        self.page.point(".plot", -350, "down", -300, -150, "up")
        wait_until(lambda: "from" in self.view())
        first, last = int(self.view()["from"]), int(self.view()["to"])
        self.assertTrue(0 < first < 5000 < last < 10_000, (first, last))
        for _ in range(3):
            self.page.type(".plot", "+")
        zoomed = self.view()
        self.page.await_text(".card", f"{int(zoomed['to']) - int(zoomed['from']) + 1:,} points")
        for _ in range(3):
            self.page.post("/back")
        self.await_equal(lambda: self.view()["from"], str(first))

    def test_the_address_brings_back_the_view(self):
        for run in ("keep", "drop"):
            self.append(run, records.scalars(range(1, 50), "loss") + records.scalar(1, "other"))
        self.show()
        self.visit()
        self.page.await_text(".card", "98 points")
        self.page.type("#tag-filter", "^LO")
        self.page.click("#runs input[value=drop]")
        self.page.click("#log-scale")
        self.page.type("#axis", "T")
        self.page.type("#smoothing", UP * 50)
        self.await_equal(self.view, {"tags": "^LO", "run": "keep", "scale": "log", "axis": "time",
                                     "smoothing": "0.5"})
        self.page.post("/refresh")
        self.page.await_text(".card", "49 points")
        self.assertEqual(self.page.texts(".card h3"), ["loss"])
        self.page.point(".plot", 0)
        self.page.await_text(".tip", "smoothed")
        theme = "return getComputedStyle(document.body).backgroundColor"
        before = self.page.run(theme)
        self.page.click("#theme")
        wait_until(lambda: self.page.run(theme) != before)

    def test_the_log_is_searched_paused_and_paged(self):
        self.append("a", b"".join(say(step, f"line {step}") for step in range(150)))
        self.show()
        self.visit("tab=log")
        self.await_rows([f"line {step}" for step in range(50, 150)])
        self.page.click("#older")
        self.await_rows([f"line {step}" for step in range(150)])
        self.append("a", say(150, "line 150"))
        self.page.await_text("#pause", "Resume (1 new)")
        self.assertEqual(len(self.page.texts(".row")), 150)
        self.page.press("p")
        self.page.await_text(".row", "line 150")

        self.page.press("/", *"e 7(")
        self.page.await_text("#log-note", "bad regular expression")
        self.page.press(*"7|$)")
        self.await_rows(["line 7", "line 77"])
        self.append("a", say(151, "other") + say(152, "line 777"))
        self.await_rows(["line 7", "line 77", "line 777"])
        self.page.click("#kinds [value=notes]")
        self.page.await_text("#log-note", "Nothing matches")

    def test_after_a_break_nothing_is_lost_or_doubled(self):
        self.append("a", say(0, "before") + records.scalar(0))
        self.show()
        self.visit()
        self.await_rows(["before"])
        self.stop(self.dashboard)
        self.page.await_text("#banner", "go on by itself")
        self.append("a", say(1, "meanwhile") + records.scalar(1))
        self.show(port=self.port)
        self.await_rows(["before", "meanwhile"])
        self.page.await_text(".card", "2 points")
        wait_until(lambda: not self.page.texts("#banner"))

        # This time only the stream breaks, and its cursor brings the rest.
        hide = ("Object.defineProperty(document, 'hidden',"
                "                      {value: arguments[0], configurable: true});"
                "document.dispatchEvent(new Event('visibilitychange'));"
                "window.first = window.first || document.querySelector('.row')")
        self.page.run(hide, True)
        self.append("a", say(2, "unseen"))
        wait_until(lambda: len(self.pages("events", kind="text")) == 3)
        self.page.run(hide, False)
        self.await_rows(["before", "meanwhile", "unseen"])
        self.assertTrue(self.page.run("return window.first.isConnected"))

    def test_markup_in_a_run_tag_or_print_stays_text(self):
        markup = "<img id=made src=x onerror='window.ran=1'><b>&amp;"
        self.append(markup, records.scalars(range(9), markup) + say(4, markup))
        self.show()
        self.visit()
        self.page.await_text(".card", "9 points")
        self.page.point(".plot", 0)
        self.page.await_text(".tip", markup)
        self.page.click(".row")
        for selector in ("#runs label", ".card h3", ".latest", ".row", "#story-title",
                         ".entry pre"):
            self.page.await_text(selector, markup)
        self.page.click("[data-tab=overview]")
        self.page.await_text("#overview td", markup)
        self.assertEqual(self.page.run("return [window.ran, document.getElementById('made')]"),
                         [None, None])

    def test_a_failures_mark_leads_to_its_story_and_source_line_by_keyboard(self):
        self.configure(job("room", THERMOSTAT, 'every = "0s"', "steps = 30", 'init = "init"',
                           'target = "step"', 'fetch = "temperature"'))
        self.launch()
        wait_until(lambda: self.jobs()["room"]["state"] == "finished")
        self.visit()
        self.page.type(".mark", ENTER)
        self.page.await_text(".entry.failure", "assertion failed: [over 26.9 C]")
        self.page.await_text(".entry", "room is at")
        self.page.await_text(".source", "thermostat.pbtxt:")
        self.page.press(ESCAPE)
        self.assertEqual(self.page.texts("#story"), [])

        self.page.click("#failures")
        failures = len(self.cat("logs", "--kind", "assert"))
        wait_until(lambda: len(self.page.texts(".row")) == failures)
        self.page.type("#log-scroller", UP)
        self.page.press(ENTER)
        self.page.await_text(".entry.failure", "too_hot")
        self.page.click("[data-tab=overview]")
        self.page.await_text("#overview tr", f"roomfinished130{failures}")

    def test_histograms_and_images_go_by_step(self):
        self.call("logs/a", program=DAEMON.with_name("example_train"))
        steps = [row["step"] for row in self.cat("logs", "--kind", "image")]
        self.show()
        self.visit("tab=histograms")
        self.page.find(".stage canvas")
        self.page.click("[data-tab=media]")
        picture = ("const image = document.querySelector('.stage img');"
                   "return image && image.naturalWidth && image.alt")
        wait_until(lambda: self.page.run(picture) == f"filter at step {steps[-1]}")
        self.page.type("[type=range][aria-label$=filter]", HOME)
        wait_until(lambda: self.page.run(picture) == f"filter at step {steps[0]}")
