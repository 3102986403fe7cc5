"""The charts and the choice of runs, in a browser."""

import math
import random
import urllib.request

import records
from browser import BACKSPACE, ENTER, ESCAPE, RIGHT, TAB
from harness import wait_until
from pages import PageCase

# The strongest ink of the first run's colour in a part of the chart, from 0 to 255.
INK = """
    const canvas = document.querySelector('.plot canvas');
    const [x, y, width, height] =
      arguments[0].map((share, i) => share * (i % 2 ? canvas.height : canvas.width));
    const {data} = canvas.getContext('2d').getImageData(x, y, width, height);
    return data.reduce((most, alpha, i) =>
      (i % 4 === 3 && data[i - 1] > data[i - 3] + 100 ? Math.max(most, alpha) : most), 0);
"""
COLORS = ("return Object.fromEntries([...document.querySelectorAll('.latest > span')]"
          ".map(item => [item.title, getComputedStyle(item.firstChild).backgroundColor]))")


def points(values, tag="x", first=0):
    return b"".join(records.scalar(step, tag, value) for step, value in enumerate(values, first))


def hparams(**numbers):
    entries = b"".join(
        records.field(
            1,
            records.field(1, name.encode()) +
            records.field(2, b"\x11" + records.struct.pack("<d", number)))
        for name, number in numbers.items())
    plugin = records.field(1, b"hparams") + records.field(2, records.field(3, entries))
    return records.event(0, "_hparams_/session_start_info",
                         records.field(9, records.field(1, plugin)))


class ChartTest(PageCase):
    def ticked(self):
        return self.page.run(
            "return [...document.querySelectorAll('#runs :checked')].map(e => e.value)")

    def sweep(self):
        for run in range(12):
            self.append(
                f"run{run}",
                hparams(rate=run / 100) + points([run * 5 % 12] * 5, "val/loss") +
                points([9, run, 20], "train/loss"))
        self.show()

    def test_smoothing_is_of_the_real_points_at_any_width(self):
        draw = random.Random(1)
        values = [draw.randrange(100) for _ in range(5000)]
        values[77] = math.nan
        self.append("a", points(values))
        self.append("longer", records.scalar(9000))
        self.show()
        expected, total, count = [], 0, 0
        for value in values:  # As TensorBoard computes it.
            if not math.isnan(value):
                total, count = 0.9 * total + 0.1 * value, count + 1
            expected.append(total / (1 - 0.9**count))
        for query in [{"width": 50}, {"width": 700}, {"from": 70, "to": 76}, {"from": 3000}]:
            found = self.api("series", tag="x", smoothing=0.9, **query)["series"][0]["points"]
            self.assertGreater(len(found), 5)
            for point in found:
                self.assertAlmostEqual(point["smoothed"], expected[point["step"]], places=9)
        self.assertEqual(self.fetch("/api/series", tag="x", smoothing=1).status, 400)
        self.visit("smoothing=0.9&run=a")
        self.page.await_text(".card", "5,000 points")
        self.page.point(".plot", 0)
        self.page.await_text(".tip", "smoothed")
        cells = self.page.texts(".tip td")
        step = int(cells[4].removeprefix("step ").replace(",", ""))
        self.assertAlmostEqual(float(cells[2].split()[1]), expected[step], places=2)

    def test_a_resumed_run_shows_its_latest_attempt_and_earlier_ones_faintly(self):
        self.append("a", points([10] * 3000) + points([2] * 1000, first=1000))
        self.show()
        series, = self.api("series", tag="x", width=100)["series"]
        self.assertEqual({point["value"]
                          for point in series["points"] if point["step"] > 1000}, {2})
        self.assertEqual([
            sum(point["count"] for point in line)
            for line in [series["points"], *series["earlier_attempts"]]
        ], [2000, 2000])
        self.visit()
        self.page.await_text(".card", "2,000 points, as mean and extremes, earlier attempts faint")
        self.assertGreater(self.page.run(INK, [0.1, 0, 0.1, 0.2]), 110)
        self.assertIn(self.page.run(INK, [0.8, 0, 0.1, 0.2]), range(20, 110))

    def test_a_log_scale_does_not_draw_zero_or_less(self):
        self.append("a", points([1, 10, 0, -5, 0, 10, 100]))
        self.show()
        self.visit("scale=log")
        self.page.await_text(".card", "zero and below not drawn")
        self.assertEqual([self.page.run(INK, [x, 0, 0.05, 1]) > 0 for x in (0.1, 0.5)],
                         [True, False])

    def test_a_click_on_a_spike_opens_its_own_step(self):
        self.append("a", points([100 if step == 10_007 else step % 2 for step in range(20_000)]))
        self.show()
        self.visit()
        self.page.await_text(".card", "20,000 points")
        self.page.point(".plot", (24, -60), "down", 0.1, "up")
        self.page.await_text("#story-title", "step 10,007")

    def test_marks_that_overlap_offer_each_run_and_are_one_stop_for_tab(self):
        for run in "ab":
            self.append(run, points([math.nan if step % 10 == 5 else 1 for step in range(50)]))
        self.show()
        self.visit()
        self.await_equal(lambda: len(self.page.texts(".mark")), 10)
        self.page.type(".mark", TAB)
        self.assertEqual(self.page.run("return document.activeElement.className"), "plot")
        self.page.type(".mark.odd", RIGHT + RIGHT)
        self.page.press(ENTER)
        self.await_texts(".menu button", [f"{run}: NaN or infinity at step 15" for run in "ab"])
        self.page.click(".menu :last-child")
        self.page.await_text("#story-title", "b, step 15")

    def test_a_slow_click_on_a_mark_is_never_lost_and_escape_returns_to_it(self):
        self.append("a", points([1, math.nan, 1]) + records.scalar(10**6, "x", 1))
        self.show()
        self.visit("from=0&to=4")
        with self.traffic(lambda step: self.append("a", records.scalar(10**6 + 1 + step))):
            for _ in range(8):
                self.page.point(".mark.odd", 0, "down", 0.1, "up")
                self.page.await_text("#story-title", "step 1")
                self.page.press(ESCAPE)
                self.await_texts("#story", [])
                self.assertEqual(self.page.run("return document.activeElement.className"),
                                 "mark odd")

    def test_twelve_runs_are_all_named_in_colours_that_last_and_the_tooltip_is_sorted(self):
        self.sweep()
        self.visit("tags=val")
        self.page.await_text(".card", "60 points")
        self.assertEqual(*(self.property_of(".latest", name)
                           for name in ("scrollHeight", "clientHeight")))
        colors = self.page.run(COLORS)
        self.assertEqual(len(set(colors.values())), 12)
        self.append("a newcomer", records.scalar(0, "val/loss", 3.5, wall_time=2e9))
        for _ in range(2):
            self.page.await_text(".card", "61 points")
            self.assertLess(colors.items(), self.page.run(COLORS).items())
            self.page.post("/refresh")
        self.page.await_text(".card", "61 points")
        self.page.point(".plot", 0)
        self.await_texts(".tip b", [*map(str, range(11, 3, -1)), "3.5", *"3210"])
        self.page.run("location.hash = 'tab=overview'")
        self.await_texts(".tip", [])

    def test_the_choice_of_runs_survives_links_back_and_filters(self):
        for run in ("a1", "a2", "b"):
            self.append(run, points([1]))
        self.show()
        self.visit()
        self.page.click("#runs [value=b]")
        self.page.type("#run-filter", "a")
        self.page.click("#runs [value=a1]")
        self.page.type("#run-filter", "zz")
        self.page.await_text("#cards-note", "Nothing matches")
        self.page.type("#run-filter", BACKSPACE * 3)
        self.await_equal(self.ticked, ["a2"])
        self.page.await_text(".card", "1 point")
        self.append("new", points([1]))
        self.page.await_text("#runs", "new")
        self.assertEqual(self.ticked(), ["a2"])
        self.page.click("#log-scale")
        for ticked in (["a2"], ["a2"], ["a1", "a2"], ["a1", "a2"], ["a1", "a2", "b", "new"]):
            self.page.post("/back")
            self.await_equal(self.ticked, ticked)
            self.assertFalse(self.property_of("#log-scale", "checked"))

    def test_a_vertical_zoom_is_in_the_link_and_a_reset_ends_it(self):
        self.append("a", points(range(100)))
        self.show()
        self.visit()
        self.page.await_text(".card", "100 points")
        self.page.point(".plot", (0, -40), "down", (0, 0), (0, 40), "up")
        wait_until(lambda: "y" in self.view())
        self.page.post("/refresh")
        self.page.await_text(".card", "100 points")
        self.assertEqual(self.page.run(INK, [0, 0, 0.2, 1]), 0)
        self.page.click("#unzoom")
        wait_until(lambda: self.page.run(INK, [0, 0, 0.2, 1]) > 0)
        self.assertEqual(self.view(), {})

    def test_a_card_is_filled_only_once_it_comes_into_sight(self):
        self.append("a", b"".join(points([tag], f"tag{tag}") for tag in range(200)))
        self.show()
        self.visit()
        self.page.await_text(".latest", "a0")
        self.assertLess(len(self.page.texts(".latest")), 10)
        self.page.run("document.querySelector('.card:last-child').scrollIntoView()")
        self.page.await_text(".card:last-child .latest", "a199")
        self.page.await_text(".card:last-child .note", "1 point")

    def test_the_table_of_runs_sorts_and_drives_the_charts(self):
        self.sweep()
        self.visit("tab=runs")
        self.await_texts("#run-table th", ["Run", "rate", "train/loss", "val/loss"])
        self.page.click("#run-table [title='val/loss']")
        self.page.click("#tick-top")
        self.page.await_text(".card .note", "15 points")
        self.assertEqual(self.page.texts("#run-table td")[4:8], ["run5", "0.05", "20", "1"])
        self.assertEqual(self.ticked(), ["run0", "run3", "run5", "run8", "run10"])
        self.page.type("#statistic", "l")
        self.await_equal(lambda: self.page.texts("#run-table td")[6], "5")

    def test_tags_are_grouped_pinned_and_saved_as_csv(self):
        self.sweep()
        self.visit("run=run1")
        self.await_texts(".group", ["train/1", "val/1"])
        self.page.click("section:nth-of-type(2) .pin")
        self.await_texts(".group", ["Pinned1", "train/1"])
        self.page.click("section:nth-of-type(2) .group")
        self.await_texts(".card h3", ["val/loss"])
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.assertEqual(opener.open(self.property_of(".title a", "href")).read().decode(),
                         self.call("export", "logs", "--run=run1", "--tag=val/loss").stdout)
