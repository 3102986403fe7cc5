"""Local time in what is printed, and the ends of a range in the commands and the API."""

import os

from dashboards import DashboardCase
from records import scalar

MIDNIGHT = 1798070400  # 2026-12-24T00:00:00Z
JULY = 1782907200  # 2026-07-01T12:00:00Z
HOUR = 3600


class TimesTest(DashboardCase):
    def test_a_posix_zone_is_used_for_what_is_printed(self):
        self.append("run", scalar(1, wall_time=JULY) + scalar(2, wall_time=MIDNIGHT))
        for zone, expected in [("JST-9", ["2026-07-01 21:00", "2026-12-24 09:00"]),
                               ("EST5EDT,M3.2.0,M11.1.0", ["2026-07-01 08:00", "2026-12-23 19:00"]),
                               ("<+0545>-5:45", ["2026-07-01 17:45", "2026-12-24 05:45"])]:
            lines = self.call("cat", "logs", env={**os.environ, "TZ": zone}).stdout.splitlines()
            self.assertEqual([line[:16] for line in lines], expected)

    def test_a_local_time_in_a_zone_that_does_not_exist_is_refused(self):
        self.append("run", scalar(1))
        mistyped = {**os.environ, "TZ": "Asia/Tokio"}
        for time in ("03:00", "2026-12-24", "2026-12-24 03:00"):
            done = self.call("cat", "logs", "--since", time, env=mistyped, status=2)
            self.assertIn("TZ is 'Asia/Tokio'", done.stderr)
        self.call("cat", "logs", "--since", "2026-12-24T03:00Z", env=mistyped)

    def test_the_commands_and_the_api_read_a_range_alike(self):
        start, end = MIDNIGHT - 9 * HOUR, MIDNIGHT + 15 * HOUR
        times = [start - 1e-6, start, MIDNIGHT + 0.5, end - 1e-6, end]
        self.append("run", b"".join(scalar(step, wall_time=at) for step, at in enumerate(times)))
        tokyo = {**os.environ, "TZ": "JST-9"}
        self.show(env=tokyo)
        self.await_loaded()
        for since, until, steps in [("2026-12-24", "2026-12-24", [1, 2, 3]),
                                    ("2026-12-24 09:00", "2026-12-25 00:00", [2, 3, 4]),
                                    (f"{MIDNIGHT}500", f"{MIDNIGHT}500000", [2]),
                                    ("0", f"{start}", [0, 1])]:
            with self.subTest(since):
                rows = self.call("export", "logs", "--since", since, "--until", until, env=tokyo)
                self.assertEqual([int(row.split(",")[2]) for row in rows.stdout.split()[1:]], steps)
                events = self.pages("events", since=since, until=until)
                self.assertEqual([event["step"] for event in events], steps)
                [series] = self.api("series", tag="x", axis="time", to=until,
                                    **{"from": since})["series"]
                self.assertEqual([point["step"] for point in series["points"]], steps)
        for text in ("20261224", "10", "12/01/2026"):
            self.assertIn(f"'{text}'", self.call("cat", "logs", "--since", text, status=2).stderr)
            for route, query in [("events", {"until": text}),
                                 ("series", {"tag": "x", "axis": "time", "from": text})]:
                reply = self.fetch(f"/api/{route}", **query)
                self.assertEqual(reply.status, 400)
                self.assertIn(f"'{text}'", reply.body["error"])
