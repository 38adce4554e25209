import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import pytest
from filelock import FileLock

from aromatwin.control import events as ev
from aromatwin.control.journal import Journal
from aromatwin.lab.pages.kit import Heading, Mixer, Page, Text
from aromatwin.lab.pages.live import Watcher, present
from aromatwin.lab.pages.server import PageServer
from aromatwin.lab.runs.corrections import retract_readings
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import JOURNAL, LOCK, header_of, open_journal
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import load_scenario
from support.browser import opened

ZOOMED_FIGURES = """[...document.querySelectorAll("figure")]
    .filter((figure) => figure.querySelector(".plot").layout?.xaxis?.autorange === false)
    .map((figure) => figure.querySelector("h3").textContent)"""


@pytest.fixture(scope="module")
def run():
    return simulate(load_scenario("ternary", {"search.max_cycles": 2, "pumps.syringe_ml": 10}))


def first(run, kind, **fields):
    return next(
        number
        for number, event in enumerate(run.events, 1)
        if isinstance(event, kind) and all(getattr(event, name) == value for name, value in fields.items())
    )


def begun(run, folder, count):
    Journal.in_memory(header_of(run), [(event, None) for event in run.events[:count]]).save(folder / JOURNAL)
    return folder


@contextmanager
def serving(page):
    with PageServer(page) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(port, path="/blocks", method="GET", **headers):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def test_the_page_follows_a_run_from_its_first_prompt_to_its_end(browser, run, tmp_path):
    asked, dosing = first(run, ev.Asked), first(run, ev.Armed, purpose="move")
    with (
        FileLock(tmp_path / LOCK),
        open_journal(begun(run, tmp_path, asked), write=True) as journal,
        serving(Watcher(tmp_path).page) as server,
        opened(browser, server.url) as page,
    ):
        assert run.events[asked - 1].request.text in page.locator("main .headline").text_content()
        for event in run.events[asked:dosing]:
            journal.append(event)
        page.wait_for_selector("figure .main-svg")
        assert f"{run.events[dosing - 1].volume_ml:.2f} mL" in page.locator("main .headline").text_content()
        zoomed = "figure:has(h3:text-is('Liquid used and pot volume')) .plot"
        page.eval_on_selector(zoomed, "plot => plot.scrollIntoView({block: 'center'})")
        box = page.locator(f"{zoomed} .nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 40, box["y"] + 40)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 150, steps=3)
        page.mouse.up()
        page.wait_for_function(
            "[...document.querySelectorAll('.plot')].some((plot) => plot.layout.yaxis?.autorange === false)"
        )
        zoom = page.eval_on_selector(zoomed, "plot => plot.layout.yaxis.range")
        page.fill(".mixer input", "20")
        stop = replace(run.ended, outcome="stopped", at_s=run.events[dosing - 1].at_s)
        for event, state in ((stop, "detached"), (replace(run.last(ev.Opened), at_s=stop.at_s), "attached")):
            journal.append(event)
            page.wait_for_selector("th:text-is('Syringe')", state=state)
            assert page.evaluate(ZOOMED_FIGURES) == ["Liquid used and pot volume"]
        for event in run.events[dosing:]:
            journal.append(event)
        page.wait_for_selector("th:text-is('Syringe')", state="detached")
        page.keyboard.type("0")  # The cursor is still in the box.
        assert page.eval_on_selector(zoomed, "plot => plot.layout.yaxis.range") == zoom
        shown_ml = [float(text) for text in page.locator("output").all_text_contents()]
        assert shown_ml == pytest.approx([200 * share for share in run.last(ev.Estimated).recipe], abs=1e-3)
        assert page.locator(".plot:has(.main-svg)").count() == page.locator("figure").count()


def test_a_folder_that_now_holds_another_run_gets_its_title(browser, run, tmp_path):
    with serving(Watcher(begun(run, tmp_path, 3)).page) as server, opened(browser, server.url) as page:
        begun(replace(run, scenario=run.scenario.model_copy(update={"name": "Tuesday"})), tmp_path, 3)
        page.wait_for_selector("h1:text-is('Tuesday')")
        assert page.title().startswith("Tuesday")


def test_a_typed_volume_stays_with_its_target_when_another_gets_a_recipe(browser):
    first, second = ([Heading(f"Target {name}"), Mixer({name: 1.0})] for name in ("pear", "plum"))
    blocks = second
    with serving(lambda: Page("", blocks)) as server, opened(browser, server.url) as page:
        page.fill(".mixer input", "250")
        blocks = [*first, *second]
        page.wait_for_selector("h2:text-is('Target pear')")
        assert page.locator(".mixer input").evaluate_all("all => all.map((box) => box.value)") == [
            "10",
            "250",
        ]


def test_a_fault_stands_as_a_warning_until_a_reading_comes_out_well():
    fault = {"kind": "lost_flow", "device": "carrier", "reading": 4, "duration_s": 600}
    scenario = load_scenario("ternary", {"twin.faults": [fault], "search.max_cycles": 2})
    run, plan = simulate(scenario), plan_for(scenario)
    begins = first(run, ev.Trouble)
    ends = begins + first(replace(run, events=run.events[begins:]), ev.Measured)
    assert len(run.all(ev.Trouble)) > 3
    for count in range(begins, ends):
        headline, facts, _ = present(replace(run, events=run.events[:count]), plan)
        assert (headline.tone, facts.values["Operator needed"][:3]) == ("warning", "Now")
        assert "carrier flow" in headline.detail
    assert present(replace(run, events=run.events[:ends]), plan)[0].tone == "plain"


def test_a_process_that_is_killed_at_a_prompt_is_seen_at_once(run, tmp_path):
    hold = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path / LOCK], **pipes) as driver:
        driver.stdout.readline()
        watcher = Watcher(begun(run, tmp_path, first(run, ev.Asked)))
        assert watcher.page().blocks[0].text == "The rig is waiting for you"
        driver.kill()
    for _ in range(2):  # Looking must not bring it back to life.
        headline = watcher.page().blocks[0]
        assert (headline.text, headline.tone) == ("The run is not running", "bad")
        assert "aromatwin resume" in headline.detail


def test_a_retracted_run_waits_to_be_resumed(run, tmp_path):
    retract_readings(begun(run, tmp_path, len(run.events)), [run.measured[-1].reading], "The lid was off.")
    assert Watcher(tmp_path).page().blocks[0].text == "The run is waiting to be resumed"


def test_syringe_levels_and_the_next_visit_come_from_the_journal(run):
    scenario = load_scenario("ternary", {"pumps.syringe_ml": 10})
    _, facts, syringes = present(
        replace(run, events=run.events[: first(run, ev.Decided)]), plan_for(scenario)
    )
    # Each tube of 0.25 mL was primed with one and a half times that, and then the first pot was mixed.
    assert [float(row[1]) for row in syringes.rows] == pytest.approx([8.825, 8.825, 7.225, 0], abs=0.01)
    assert facts.values["Cycle"] == "1 of at most 30"
    assert facts.values["Operator needed"].startswith("In about")


def test_every_moment_of_a_run_has_a_present_step(run):
    plan = plan_for(run.scenario)
    steps = {
        present(replace(run, events=run.events[:count]), plan)[0].text for count in range(1, len(run.events))
    }
    assert {
        "The rig is waiting for you",
        "Measuring the target",
        "Measuring the pot",
        "Shutting down",
    } <= steps
    assert present(run, plan) == []


@pytest.mark.parametrize(("hours", "headline"), [(0, "Measuring the target"), (1, "The run has gone quiet")])
def test_a_real_run_that_writes_nothing_for_long_is_flagged(run, tmp_path, hours, headline):
    count = first(run, ev.Sniffing)
    began_s = time.time() - 3600 * hours - run.events[count - 1].at_s
    events = [
        replace(event, unix_s=began_s) if isinstance(event, ev.Opened) else event for event in run.events
    ]
    assert (
        Watcher(begun(replace(run, events=events, speed=1.0), tmp_path, count)).page().blocks[0].text
        == headline
    )


def test_only_this_computers_own_names_are_answered():
    with serving(lambda: Page("", [Text("the recipe")])) as server:
        port = server.port
        assert server.socket.getsockname()[0] == "127.0.0.1"
        assert "the recipe" in get(port)[1]
        assert "the recipe" in get(port, Host=f"localhost:{port}")[1]
        for headers in (
            {"Host": f"rebound.test:{port}"},
            {"Host": f"localhost.test:{port}"},
            {"Origin": "null"},
        ):
            status, body = get(port, **headers)
            assert (status, "the recipe" in body) == (403, False)
        assert get(port, f"/{JOURNAL}")[0] == 404
        assert get(port, method="POST")[0] == 501


def test_a_page_from_another_origin_cannot_read_it(browser):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with (
        serving(lambda: Page("", [Text("the recipe")])) as server,
        ThreadingTCPServer(("127.0.0.1", 0), Elsewhere) as other,
    ):
        threading.Thread(target=other.serve_forever, args=[0.02]).start()
        page = browser.new_page()
        try:
            page.goto(f"http://127.0.0.1:{other.server_address[1]}/")
            read = "([url, mode]) => fetch(url, {mode}).then(reply => reply.text(), () => 'refused')"
            assert page.evaluate(read, [page.url, "cors"]) == ""
            assert [page.evaluate(read, [server.url, mode]) for mode in ("cors", "no-cors")] == [
                "refused"
            ] * 2
        finally:
            page.close()
            other.shutdown()


def test_the_command_serves_until_stopped_and_changes_nothing(browser, run, tmp_path):
    before = (begun(run, tmp_path, len(run.events)) / JOURNAL).read_bytes()
    command = [sys.executable, "-m", "aromatwin.lab.cli", "watch", tmp_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            with opened(browser, json.loads(watch.stdout.readline())["url"]) as page:
                assert page.locator(".mixer").is_visible()
                watch.terminate()
                page.wait_for_selector("text=stopped updating")
        finally:
            watch.terminate()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
