"""The HTML report, in headless Chromium."""

import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from ringprint.api.report import write_report
from support import answer, cli, record, tiny_images
from support.forging import rewritten
from support.report_samples import SHOWN, diverged_image, diverged_paper, hostile_recording
from support.samples import golden, long_recording

WAIT_MS = 60_000  # only so that a hang fails the test


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    original, replayed, first = diverged_paper(folder)
    record("deadlock", folder / "deadlock")
    # The ticker powers off when its command line is "p".
    tables = {"machine": {"memory": "64M", "cpus": 2}}
    early = {"append": "p", "until": {"serial": "never"}, "checkpoint_every": None}
    record(tiny_images.scenario(folder, tables=tables, **early), folder / "early")
    subjects = {
        "early": [folder / "early"],
        "diverged": [original, replayed],
        "same": [original, original],
        "unlike": [folder / "deadlock", rewritten(golden(), folder / "empty", {}, cpus=2).path],
        "deadlock": [folder / "deadlock"],
        "hostile": [hostile_recording(folder)],
        "image": diverged_image(folder),
        "mixed": [folder / "ticker", original],
    }
    for name, paths in subjects.items():
        answer("report", *paths, "-o", folder / f"{name}.html")
    write_report(long_recording(), output=folder / "long.html", remarks=["<b>expected</b>"])
    return SimpleNamespace(folder=folder, first=first, name=f"{first['cpu']}:{first['id']}")


@pytest.fixture(scope="module")
def browser(made):
    """It comes after `made`, since QMP cannot start its event loop within Playwright's."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is not installed. `make test` installs it."
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, made):
    """Opens a report. The test fails if the page logs, asks for or shows a dialog of anything."""
    page = browser.new_page(viewport={"width": 1440, "height": 1000}, offline=True)
    page.set_default_timeout(WAIT_MS)
    noise, requests, opened = [], [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(str(what)))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(name):
        opened.append((made.folder / f"{name}.html").as_uri())
        page.goto(opened[-1])
        page.wait_for_selector("#runs .card")
        return page

    yield open_report
    page.close()
    assert (noise, requests) == ([], opened)


def chosen(page):
    return page.inner_text("#inspector h2 .chip")


def test_clicking_the_differing_event_shows_its_source_line(visit, made):
    page, first = visit("diverged"), made.first
    assert page.inner_text("h1") == "Diverged in lock"
    differing = page.locator("#tree .node.differs .name").all_text_contents()
    assert sorted(differing) == ["fingerprint", "lock", "state"]

    page.get_by_role("button", name="Start", exact=True).click()
    assert "pthread_mutex_lock" not in page.inner_text("#inspector .current")
    page.keyboard.press("-")
    page.keyboard.press("-")
    page.click(f'[data-side="replayed"] .first[data-event="{made.name}"]')
    assert chosen(page) == made.name
    assert page.inner_text("#place") == f"paper.c:{first['line']}"
    assert page.inner_text("#inspector .current code").strip() == "pthread_mutex_lock(&lock);"
    row = page.locator("#inspector tr.differs > *").all_inner_texts()
    assert row == [first["field"], first["recorded"], first["replayed"]]


def test_what_happened_before_is_the_events_vector_clock(visit, made):
    page, event = visit("diverged"), golden().event(made.first["cpu"], made.first["id"])
    assert f"{sum(event.vector) - 1} events" in page.inner_text("#inspector")
    listed = page.locator(".before button > :first-child").all_inner_texts()
    latest = {f"{cpu}:{n - 1 - (cpu == event.cpu)}" for cpu, n in enumerate(event.vector) if n}
    assert latest <= set(listed)
    assert all(int(id) < event.vector[int(cpu)] for cpu, id in (n.split(":") for n in listed))
    page.locator(".before button").first.click()
    assert chosen(page) == listed[0]


def test_the_keyboard_moves_between_events(visit, made):
    page, cpu, id = visit("diverged"), made.first["cpu"], made.first["id"]
    *_, last = golden().events()
    for key, reached in [
        ("ArrowRight", f"{cpu}:{id + 1}"),
        ("d", made.name),
        ("ArrowLeft", f"{cpu}:{id - 1}"),
        ("End", f"{last.cpu}:{last.id}"),
        ("Home", "0:0"),
        ("ArrowDown", "1:0"),
        ("s", "1:0"),
    ]:
        page.keyboard.press(key)
        assert chosen(page) == reached
        assert page.locator(f'[data-event="{reached}"] .ring').count() == 1
    assert "replayed run" in page.inner_text("#inspector")


def test_a_match_has_nothing_marked_and_both_themes(visit):
    page = visit("same")
    assert page.inner_text("h1") == "Match"
    assert page.locator("#lanes .event").count()
    assert not page.locator(".differs").count()

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_a_deadlock_opens_at_its_end_with_who_holds_what(visit):
    page = visit("deadlock")
    assert page.inner_text("h1") == "Deadlock"
    assert page.inner_text("#verdict").count("holds it") == 5
    assert "outcome: deadlock" in page.inner_text("#inspector h2")
    for _ in range(3):
        page.keyboard.press("-")
    assert "thread 1 holds forks" in page.locator("#lanes .hold title").all_text_contents()


def test_text_stays_text(visit):
    page = visit("hostile")
    assert page.title() == f"{SHOWN}: exit · ringprint"
    assert page.inner_text("#subject b") == SHOWN
    assert page.inner_text(".output") == "</script><!--<i>\\x1b[2J\\x01\ufffd"
    assert r"<s>\xff.rec" in page.inner_text("#runs h2")
    page.click("#lanes .take")
    assert page.inner_text("#inspector h2 code") == "lock <b>&lt;"
    assert page.inner_text("#place") == r"<u>&gt;\x07.c:5"
    assert page.inner_text(".current code").endswith(r"<script>alert(2)</script> \xff\x1b")
    assert (page.locator("img, u, s").count(), page.locator("script").count()) == (0, 2)


def test_the_page_may_load_nothing(browser, made):
    page = browser.new_page(offline=True)
    page.goto((made.folder / "same.html").as_uri())
    refused = page.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("allowed"), () => {});
    })""")
    page.close()
    assert refused == "connect-src"


def test_a_long_run_says_what_is_summarised_and_how_to_see_it(visit, tmp_path):
    page, recording = visit("long"), long_recording()
    assert f"of {recording.summary.events:,} events are shown" in page.inner_text("#coverage")
    assert page.inner_text(".remarks") == "<b>expected</b>"
    amounts = page.locator(".tally .amount").all_inner_texts()
    assert sum(int(each.replace(",", "")) for each in amounts) == recording.summary.events

    page.click("#overview")
    event = re.search(r"--event (\S+)", page.inner_text(".advice code"))[1]
    assert cli("report", recording.path, "--event", event, "-o", tmp_path / "a.dot").status == 0
    page.evaluate("scroller.scrollLeft = scroller.scrollWidth")
    *_, last = recording.events()
    expect(page.locator(f'[data-event="{last.cpu}:{last.id}"]')).to_be_visible()


def test_runs_of_other_shapes(visit):
    page = visit("unlike")
    assert "The second run has no such event" in page.inner_text("#inspector")
    assert "The context differs" in page.inner_text("#verdict")
    assert "Diverged" in visit("mixed").inner_text("h1")


def test_an_unmodified_image_has_absent_components_and_no_lanes(visit, made):
    page = visit("image")
    absent = page.locator("#tree .absent .name").all_text_contents()
    assert sorted(absent) == ["context", "event", "lock", "state", "syscall"]
    paths = made.folder / "ticker", made.folder / "flipped"
    first = answer("diff", *paths, status=1)["first_divergence"]
    assert f"first difference is at checkpoint {first['id']}." in page.inner_text("#verdict")
    assert first["replayed"][:16] in page.inner_text("#verdict .pairs")
    assert "all done" in page.inner_text(".output")
    answer("report", *paths, "-o", made.folder / "image.dot", status=2)
    assert not page.is_visible("#timeline")


def test_an_image_that_powered_off_before_its_marker_did_not_reach_its_end(visit):
    page = visit("early")
    assert page.inner_text("h1").strip().endswith("Shut down early")
    assert "slices and system calls." in page.inner_text("body")
