"""The benchmark's bookkeeping. Nothing here is timed."""

import asyncio
from types import SimpleNamespace

from benchmarks.rig import report, timing
from benchmarks.rig.servers import WrongAnswerError


def test_one_failure_voids_a_figure_and_the_warm_up_is_not_counted():
    times = {"handrail": iter([9, 1, None]), "peer": iter([9, 2, 3, 4])}

    async def attempt(contestant):
        if (seconds := next(times[contestant.name])) is None:
            raise WrongAnswerError("failed")
        return seconds

    contestants = [SimpleNamespace(name=name) for name in times]
    race = asyncio.run(timing.race("tool", contestants, attempt, 0, range(3, 4)))
    assert (race.ours, race.peer, race.speedup) == (None, 3, None)
    assert report.cell(race) == "fails / 3,000"


def test_refreshing_a_section_leaves_the_rest_of_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Method\n")
    for section, text in (("tools", "old"), ("fleet", "other"), ("tools", "new")):
        report.publish(page, section, text)
    kept = [line for line in page.read_text().splitlines() if line and not line.startswith("<!--")]
    assert kept == ["Method", "## Tools", "new", "## Fleet", "other"]
