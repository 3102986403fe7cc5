"""The live log, in a browser, through changes of filter, restarts and hangs."""

import random
import signal

from browser import BACKSPACE, ESCAPE
from harness import wait_until
from pages import PageCase, say
from service import line_model

WORDS = ["red", "green", "blue"]
FROM_END = ("const log = document.getElementById('log-scroller');"
            "return log.scrollHeight - log.scrollTop - log.clientHeight")


class LogTest(PageCase):
    def search(self, text):
        self.page.type("#grep", BACKSPACE * 6 + text)

    def test_through_random_filters_and_restarts_the_rows_are_those_of_cat(self):
        draw, steps = random.Random(7), iter(range(10**9))

        def write(_):
            step = next(steps)
            self.append("ab"[step % 2], say(step, f"{WORDS[step % 3]} {step}"))
        write(0), write(1)
        self.show()
        self.visit("tab=log")
        word, runs = "", {"a", "b"}
        for turn in range(14):
            with self.traffic(write):
                if turn % 5 == 4:
                    self.stop(self.dashboard)
                for _ in range(draw.randint(1, 3)):
                    if draw.random() < 0.7:
                        self.search(word := draw.choice([*WORDS, ""]))
                    else:
                        runs ^= {run := draw.choice("ab")}
                        self.page.click(f"#runs [value={run}]")
                    for row in self.page.texts(".row > :last-child"):
                        self.assertTrue(word in row and "ab"[int(row.split()[1]) % 2] in runs, row)
                if turn % 5 == 4:
                    self.assertEqual(self.page.texts("#link"), ["reconnecting"])
                    self.show(port=self.port)
                wait_until(lambda: "Searching…" not in self.page.texts("#log-note"))
            expected = [row["text"] for row in self.cat("logs", "--merge", "--grep", word or ".")
                        if row["run"] in runs]

            def shown_and_expected():
                rows = self.page.texts(".row > :last-child")
                return rows == expected[-max(len(rows), 100):] or rows
            self.await_equal(shown_and_expected, True)

    def test_a_run_filter_that_matched_nothing_can_be_cleared(self):
        self.append("a", say(0, "hello"))
        self.show()
        self.visit("tab=log&runs=zz")
        self.page.await_text("#log-note", "Nothing matches")
        self.page.type("#run-filter", BACKSPACE * 2)
        self.await_rows(["hello"])

    def test_a_hung_server_is_not_live(self):
        self.append("a", say(0, "before"))
        self.show()
        self.visit("tab=log")
        self.dashboard.send_signal(signal.SIGSTOP)
        self.page.await_text("#banner", "does not answer")
        self.assertEqual(self.page.texts("#link"), ["reconnecting"])
        self.append("a", say(1, "meanwhile"))
        self.dashboard.send_signal(signal.SIGCONT)
        self.await_rows(["before", "meanwhile"])

    def test_it_follows_on_when_a_story_opens_and_not_when_scrolled_up(self):
        self.append("a", b"".join(say(step, "line") for step in range(100)))
        self.show()
        self.visit("tab=log")
        self.page.click(".row:last-child")
        self.page.await_text("#story", "step 99")
        self.append("a", b"".join(say(step, f"new {step}") for step in range(100, 120)))
        self.page.await_text(".row", "new 119")
        self.assertLess(self.page.run(FROM_END), 2)
        self.page.press(ESCAPE)
        self.assertIn("line", self.page.run("return document.activeElement.textContent"))
        self.page.run(
            "const log = document.getElementById('log-scroller'); log.scrollTop = 50;"
            "return new Promise(resolve => log.addEventListener('scroll', () => resolve()))")
        self.append("a", say(120, "newer"))
        self.page.await_text(".row", "newer")
        self.assertEqual(self.property_of("#log-scroller", "scrollTop"), 50)

    def test_search_finds_a_requests_id_method_and_status(self):
        self.publish("m/1", line_model())
        self.serve()
        self.predict(request_id="wanted")
        self.predict({"instances": [-1]}, "other")
        self.visit("tab=log&mute=prints&mute=asserts&mute=changes")
        for text, count in [("wanted", 1), ("predic", 2), ("400 p", 1)]:
            self.search(text)
            self.await_equal(lambda: [text in row for row in self.page.texts(".row")],
                             [True] * count)

    def test_days_have_headings_and_a_phone_shows_the_messages(self):
        self.append("a", say(0, "first", 1e9) + say(1, "second", 1e9 + 86400))
        self.show()
        self.addCleanup(self.page.resize, 1400, 900)
        self.page.resize(420, 900)
        self.visit("tab=log")
        self.await_rows(["first", "second"])
        self.assertEqual([day[:7] for day in self.page.texts(".day")], ["2001-09"] * 2)
        box = self.page.run("return document.querySelector('.row > :last-child')"
                            ".getBoundingClientRect().toJSON()")
        self.assertTrue(box["width"] > 300 and box["right"] <= self.page.run("return innerWidth"),
                        box)
