"""The HTML report, in headless Chromium."""

import re
import shlex
import shutil
from itertools import combinations
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from ringprint import load_recording
from ringprint.api import report as writing
from ringprint.api.report import write_report
from ringprint.compare.expectations import Check
from ringprint.report.picture import Subject, draw
from support import answer, cli, place_of, record, tiny_images, write
from support import report_samples as samples
from support.browsers import chromium_path
from support.command_searches import explore
from support.forging import rewritten
from support.linux import cc
from support.report_samples import LATE_DEADLOCK, LONG_WRITE, SHOWN, TALLY
from support.samples import golden

WAIT_MS = 60_000  # only so that a hang fails the test


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Every recording that needs QEMU. A test's first visit writes the page."""
    folder = tmp_path_factory.mktemp("made")

    def recorded(scenario, name, *options):
        return record(scenario, folder / name, *options)["recording"]

    original, replayed, first = samples.diverged_paper(folder)
    # The ticker powers off when its command line is "p".
    tables = {"machine": {"memory": "64M", "cpus": 2}}
    early = {"append": "p", "until": {"serial": "never"}, "checkpoint_every": None}
    deadlock, lost = recorded("deadlock", "deadlock"), samples.explored(folder, "lost")
    inputs = (write(folder / name, name) for name in ("one", "three"))
    twice = [recorded(LONG_WRITE, f"{each.name}.rec", "--stdin", each) for each in inputs]
    searched = cc("searched.c", folder / "searched", "-std=gnu2x")
    subjects = {
        "early": [recorded(tiny_images.scenario(folder, tables=tables, **early), "early")],
        "diverged": [original, replayed],
        "same": [original, original],
        "unlike": [deadlock, rewritten(golden(), folder / "empty", {}, cpus=2).path],
        "deadlock": [deadlock],
        "hostile": [samples.hostile_recording(folder)],
        "image": samples.diverged_image(folder),
        "mixed": [folder / "ticker", original],
        "lost": [lost],
        "told": [samples.with_hostile_story(lost, folder / "told")],
        "race": [samples.explored(folder, "race", "--check", "races")],
        "long": [recorded(LATE_DEADLOCK, "long", "--order", "sync")],
        "twice": twice,
        "late": [twice[0], samples.with_other_output(twice[0], folder / "late", 2908)],
        "stalled": samples.stalled_replay(folder),
        "linux": [recorded("linux-race", "linux", "--seed", 1)],
        "stuck": [explore(searched, folder, "deadlock").failures[0].recording],
    }
    wrong = f'name = "ran"\n[program]\nsources = ["{LONG_WRITE}"]\n[expect]\noutput = "..!"'
    ran = answer("run", write(folder / "ran.toml", wrong), "-o", folder / "kept", status=1)
    shutil.copy(ran["scenarios"][0]["report"], folder / "ran.html")
    answer("report", lost, "--races", "-o", folder / "races.html")
    name = f"{first['cpu']}:{first['id']}"
    return SimpleNamespace(folder=folder, subjects=subjects, first=first, name=name)


@pytest.fixture(scope="module")
def browser(made):
    """It comes after `made`, since QMP cannot start its event loop within Playwright's."""
    path = chromium_path()
    assert path, "Chromium is not installed. `make test` installs it."
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def tab(browser):
    """The tests share it, since a new one costs more than most of them."""
    return browser.new_page(offline=True)


@pytest.fixture
def visit(tab, made):
    """Opens a report. The test fails if the page logs, asks for or shows a dialog of anything."""
    page, noise, requests, opened = tab, [], [], []
    page.set_viewport_size({"width": 1440, "height": 1000})
    page.emulate_media(color_scheme="light")
    page.set_default_timeout(WAIT_MS)
    listeners = {
        event: lambda what: noise.append(str(what)) for event in ("console", "pageerror", "dialog")
    }
    listeners["request"] = lambda request: requests.append(request.url)
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_report(name, address=""):
        if not (path := made.folder / f"{name}.html").exists():
            answer("report", *made.subjects[name], "-o", path)
        opened.append(path.as_uri())
        page.goto(opened[-1] + address)
        page.wait_for_selector("#runs .card")
        return page

    yield open_report
    if opened:
        page.evaluate("localStorage.clear(), sessionStorage.clear()")
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.goto("about:blank")
    assert (noise, set(requests)) == ([], set(opened))


def chosen(page):
    return page.inner_text("#inspector h2 .chip")


def go_to(page, name):
    page.keyboard.press("g")
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")


def rows(page, selector):
    """The texts of each one's children."""
    texts = "rows => rows.map((row) => [...row.children].map((cell) => cell.textContent))"
    return page.locator(selector).evaluate_all(texts)


def is_in_view(locator):
    """Whether all of it is on the screen, with nothing over it."""
    return locator.evaluate("""(element) => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        const hit = (y) => element.contains(document.elementFromPoint((left + right) / 2, y));
        return hit(top + 2) && hit(bottom - 2);
    }""")


def bars_at(locator, right=0):
    """What runs in the lane at its middle, or so many pixels to the right of that."""
    return locator.evaluate(
        """(element, right) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            const under = document.elementsFromPoint(x + width / 2 + right, y + height / 2);
            return under.filter((each) => each.matches(".stint rect"))
                .map((bar) => bar.previousSibling.textContent);
        }""",
        right,
    )


def write_summarised(path, recording, budget, **options):
    """A page as if the run were too long for one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(writing.FORMATS, "html", (writing.FORMATS["html"][0], budget))
        return write_report(recording, output=path, **options)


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
    held = page.locator("#lanes .hold title").all_text_contents()
    assert any(each.startswith("thread 1 holds forks[0], taken at deadlock.c:") for each in held)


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


def test_the_page_may_load_nothing(browser, visit):
    page = browser.new_page(offline=True)
    page.goto(visit("same").url)
    refused = page.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("allowed"), () => {});
    })""")
    page.close()
    assert refused == "connect-src"


def accesses_in_lanes(page):
    """Each one's number, what it did, and its thread and line, as N walks through the story."""
    go_to(page, "step 1")
    found = []
    for _ in page.locator("#story [data-line]").all():
        for _, _, label, who in rows(page, "#lanes .access.chosen"):
            box = page.locator("#lanes .chosen rect")
            assert is_in_view(box)
            assert bars_at(box) == [f"thread {who.split()[0][1:]}"]
            found.append((*label.split(" ", 1), *who.split()))
        page.keyboard.press("n")
    return found


def test_a_lost_update_has_its_story_and_its_accesses_in_the_lanes(visit, made):
    page, story = visit("lost"), load_recording(made.subjects["lost"][0]).story
    told = [(who, place) for _, who, _, place, _ in rows(page, "#story [data-line]")]
    assert told == [(f"thread {each.thread}", f"{TALLY.name}:{each.line}") for each in story.lines]
    assert "is switched out before it writes tally.misses" in page.inner_text("#inspector h2")
    assert f"It passes if {story.passing.description}" in page.inner_text("#story")

    accesses = accesses_in_lanes(page)
    read = "read tally.misses = 0", place_of(TALLY, "reads")
    written = "write tally.misses = 1", place_of(TALLY, "writes")
    assert [(what, place) for _, what, _, place in accesses[:4]] == [read, read, written, written]
    assert [who for _, _, who, _ in accesses[:4]] in (
        ["T1", "T2", "T2", "T1"],
        ["T2", "T1", "T1", "T2"],
    )

    overwritten, overwriting = (number for number, *_ in accesses[2:4])
    page.click(f'#story [data-line="{overwriting}"]')
    assert page.locator("#lanes .conflict.chosen").count()
    assert page.inner_text("#inspector .stack").startswith("miss ")
    page.keyboard.press("c")
    page.reload()
    expect(page.locator("#inspector h2 .chip")).to_have_text(f"step {overwritten}")


def test_a_race_from_explore_has_both_accesses_in_the_lanes(visit):
    page = visit("race")
    assert page.inner_text("h1") == "Data race"
    assert page.locator("#lanes .conflict.chosen").count() == 1
    *_, earlier, later = accesses_in_lanes(page)
    assert earlier[1::2] == ("write tally.misses = 1", place_of(TALLY, "writes"))
    assert later[1::2] == ("read tally.misses = 1", place_of(TALLY, "reads"))
    assert {earlier[2], later[2]} == {"T1", "T2"}


def test_a_storys_text_stays_text(visit):
    page = visit("told")
    assert (chosen(page), page.locator("#lanes .step").count()) == ("step 2", 1)
    page.keyboard.press("c")
    assert page.inner_text("#inspector h2 code") == f"thread 1 {SHOWN}"
    assert page.inner_text("#inspector .stack") == f"{SHOWN} {SHOWN}:1"
    assert not re.search("[\x1b\u202e]", page.text_content("main"))
    assert not page.locator("img").count()


def test_a_failure_by_output_shows_both_outputs(visit):
    page = visit("lost")
    assert (page.inner_text("h1"), page.title()) == (
        "Failed: wrong output",
        "tally: failed · ringprint",
    )
    assert "bad" in page.get_attribute("#verdict", "class")
    assert rows(page, ".unmet .value") == [
        ["expected output", "misses: 2\n"],
        ["actual output", "misses: 1\n"],
    ]
    assert page.locator("#verdict mark").all_inner_texts() == ["2", "1"]
    assert "They first differ at byte 2" in visit("ran").inner_text("#verdict.bad")


def test_checks_that_failed_and_remarks_are_shown_as_text(visit, made):
    checks = [Check("outcome", "exit 0", "exit 0", True), Check("output", "<u>\x1b", "<s>", False)]
    write_report(golden(), output=made.folder / "checked.html", checks=checks, remarks=["<u>so"])
    page = visit("checked")
    assert page.inner_text("h1") == "Failed: wrong output"
    assert page.locator(".unmet pre, .remarks").all_inner_texts() == [r"<u>\x1b", "<s>", "<u>so"]
    assert not page.locator("u, s").count()


@pytest.mark.parametrize("name", ["lost", "race"])
def test_a_thread_from_explore_is_on_one_cpu_at_a_time(visit, made, name):
    page = visit(name)
    for _ in range(4):
        page.keyboard.press("-")
    bars = page.locator("#lanes .stint").evaluate_all(
        "all => all.map((each) => [each.firstChild.textContent, each.children[1].getBBox()])"
        ".map(([thread, { x, width }]) => [thread, x, x + width])"
    )
    events = load_recording(made.subjects[name][0]).events()
    assert len(bars) == sum(event.name == "dispatch" for event in events) > 2
    for (thread, start, stop), (other, begin, end) in combinations(bars, 2):
        assert thread != other or stop <= begin or end <= start


def test_the_address_names_the_chosen_event(visit, made):
    page = visit("diverged")
    page.keyboard.press("s")
    go_to(page, "2:19")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert page.url.endswith(".html#replayed/2:22")
    page.reload()
    expect(page.locator("#inspector .heading")).to_contain_text(re.compile("^2:22.*replayed run"))
    for name in ("2:19", made.name, made.name):
        page.go_back()
        expect(page.locator("#inspector h2 .chip")).to_have_text(name)
    expect(page.locator("#inspector .heading")).to_contain_text("original run")
    assert chosen(visit("same", "#3:7")) == "3:7"
    assert page.locator('[data-event="3:7"] .ring').count() == 1


def test_a_name_that_is_no_event_gets_an_answer(visit):
    page = visit("same", "#%3Cu%3E")
    assert "is not an event" in page.inner_text("#notice")
    for name, words in [
        ("9:0", "There is no CPU 9. The last one is 3."),
        (
            "1:99999",
            f"CPU 1 has no event 99999. It has {golden().event_count(1)}, numbered from 0.",
        ),
        ("<u>cd", "“<u>cd” is not an event."),
    ]:
        go_to(page, name)
        assert page.inner_text("#notice").startswith(words)
        assert chosen(page) == "0:0"
        page.keyboard.press("Escape")


def test_opened_sections_and_the_theme_stay_as_chosen(visit):
    def state():
        opened = page.locator("#inspector details[open] > summary").all_inner_texts()
        return opened, page.evaluate("getComputedStyle(document.documentElement).colorScheme")

    page = visit("same")
    assert state() == (["Fields"], "light dark")
    page.get_by_text("Registers and more").click()
    page.click("#theme")
    go_to(page, "0:1")
    assert state() == (["Fields", "Registers and more"], "dark")
    page.reload()
    page.wait_for_selector("#inspector h2")
    assert state() == (["Fields", "Registers and more"], "dark")


@pytest.mark.parametrize("width", [800, 1280])
def test_a_clicked_events_causes_are_in_view(visit, made, width):
    page = visit("diverged")
    page.set_viewport_size({"width": width, "height": 800})
    recordings = [load_recording(each) for each in made.subjects["diverged"]]
    for side, cpu in zip(draw(Subject(recordings, None, [], []), 1000).sides, (0, 3), strict=True):
        effect = min(effect for _, effect in side.arrows() if effect[0] == cpu)
        causes = {"{}:{}".format(*cause) for cause, each in side.arrows() if each == effect}
        name = "{}:{}".format(*effect)
        go_to(page, name)
        page.keyboard.press("ArrowRight")
        page.evaluate("scrollTo(0, 0)")
        event = page.locator(f'[data-side="{side.label}"] [data-event="{name}"]')
        event.click()
        assert {row[0] for row in rows(page, ".before button")[: len(causes)]} == causes
        assert all(map(is_in_view, page.locator(".before button").all()))
        assert is_in_view(event.locator(".mark"))
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("budget", [None, 600])
def test_a_deadlock_tells_who_holds_what_since_long_ago(visit, made, budget):
    if budget:
        written = write_summarised(made.folder / "cut.html", *made.subjects["long"], budget)
        assert written.detailed < 2 * budget
    page = visit("cut" if budget else "long")
    shelf, till = (place_of(LATE_DEADLOCK, f"takes {what}") for what in ("a shelf", "the till"))
    held = [["thread 0", f"shelves[{n}]", shelf] for n in range(15)] + [["thread 1", "till", till]]
    assert sorted(rows(page, ".held button")) == sorted(held)
    assert f"thread 1 holds it, taken at {till}" in page.inner_text("#verdict")
    drawn = page.locator("#lanes .hold text").all_text_contents()
    lasting = [each for each in drawn if re.search("holds (shelves|till)", each)]
    further = re.findall(r"\d+", " ".join(page.locator(".further").all_text_contents()))
    assert len(lasting) >= 12
    assert len(lasting) + sum(map(int, further)) >= len(held)
    assert {*lasting} <= {"{} holds {}, taken at {}".format(*each) for each in held}
    page.locator(".held button", has_text="till").click()
    assert (page.inner_text("#inspector h2 code"), page.inner_text("#place")) == ("lock till", till)


def test_every_event_of_a_long_run_can_be_reached(visit, made):
    page, recording = visit("long"), load_recording(made.subjects["long"][0])
    assert recording.total_events > 160_000
    assert page.inner_text("#coverage") == f"All {recording.total_events:,} events are shown."
    cpu = max(range(recording.context.cpus), key=recording.event_count)
    for id in range(1, recording.event_count(cpu) - 100, 19_287):
        go_to(page, f"{cpu}:{id}")
        for key, reached in (("Shift+ArrowRight", id + 100), ("ArrowLeft", id + 99)):
            page.keyboard.press(key)
            assert is_in_view(page.locator(f'[data-event="{cpu}:{reached}"]:has(.ring) .mark'))
        event, fields = recording.event(cpu, id + 99), dict(rows(page, ".pairs tr"))
        assert page.inner_text("#inspector h2 code") == event.describe(recording.symbols)
        assert fields["event.vector"] == " ".join(map(str, event.vector))
        assert fields["registers.sp"] == hex(event.registers[1])

    # The run is wider than a browser lets an element be, and can still be scrolled to its end.
    page.keyboard.press("Home")
    last = recording.find_event("end")
    page.evaluate(
        """async (selector) => {
            for (let turn = 0; turn < 100 && !document.querySelector(selector); turn++) {
                scroller.scrollLeft = scroller.scrollWidth;
                await new Promise(requestAnimationFrame);
            }
        }""",
        end := f'[data-event="{last.cpu}:{last.id}"]',
    )
    assert page.locator(end).count()


def test_a_summarised_event_has_a_command_that_works_twice_from_anywhere(
    visit, made, tmp_path, monkeypatch
):
    monkeypatch.chdir(golden().path.parent)
    write_summarised(made.folder / "summary.html", golden().path.name, 30)
    page, total = visit("summary"), golden().total_events
    assert f"of {total} events are shown" in page.inner_text("#coverage")
    assert sum(map(int, page.locator(".tally .amount").all_inner_texts())) == total
    page.click("#overview")
    _, *words = shlex.split(page.inner_text("#notice code"))
    monkeypatch.chdir(tmp_path)
    assert [cli(*words).status for _ in range(2)] == [0, 0]
    shutil.move(words[words.index("-o") + 1], made.folder / "detail.html")
    assert chosen(visit("detail")) == words[words.index("--event") + 1]


def test_c_goes_to_a_cause_outside_the_window_or_says_that_it_cannot(visit, made):
    middle, budget = list(golden().events())[150], 45
    subject = Subject([golden()], None, [middle], [])
    (whole,), (part,) = draw(subject, 1000).sides, draw(subject, budget).sides
    causes = sorted(whole.arrows(), key=lambda pair: whole.events[pair[0]].lamport)
    latest = {"{}:{}".format(*effect): "{}:{}".format(*cause) for cause, effect in causes}
    shown = {"{}:{}".format(*key) for key in part.events}
    crossing = {
        name: cause for name, cause in latest.items() if name in shown and cause not in shown
    }
    assert crossing
    write_summarised(
        made.folder / "causes.html", golden(), budget, events=[f"{middle.cpu}:{middle.id}"]
    )
    page = visit("causes")
    for name, cause in crossing.items():
        go_to(page, name)
        page.keyboard.press("c")
        assert chosen(page) == cause

    while not (notice := page.inner_text("#notice")):
        cpu, id = (name := chosen(page)).split(":")
        cause = latest.get(name, f"{cpu}:{int(id) - 1}")
        page.keyboard.press("c")
        assert chosen(page) == (name if page.inner_text("#notice") else cause)
    assert notice.startswith(f"Event {cause} is summarised.")


def test_two_recordings_say_why_they_differ(visit):
    page = visit("twice")
    reasons = page.locator(".reasons li").all_inner_texts()
    assert "Their entropy differs. Record both with --entropy seeded." in reasons
    assert "Their inputs differ: standard input. Give both the same." in reasons
    changes = {name: values for name, *values in rows(page, "#verdict .pairs tbody tr")}
    assert [each.split(",")[0] for each in changes["stdin"]] == ["3 bytes", "5 bytes"]
    assert all(each.endswith(" UTC") for each in changes["clock"])
    assert not re.search("0x|{", page.inner_text("#verdict"))
    assert not visit("diverged").locator(".reasons").count()


def test_a_stall_is_in_the_verdict(visit):
    page = visit("stalled")
    assert page.inner_text("h1").endswith(", and stalled")
    assert page.inner_text(".stall").startswith("The replayed run stalled.")


def test_a_long_write_shows_the_bytes_that_differ(visit):
    page = visit("late")
    for part in ("#verdict", "#inspector"):
        assert "first differ at byte 2,908" in page.inner_text(part)
        assert page.locator(f"{part} mark").all_inner_texts() == ["1", "2"]
        assert "..total: 42 <b>.." in page.locator(f"{part} .contrast dd").last.inner_text()


def test_a_linux_command_has_a_lane_for_each_vcpu(visit, made):
    page, events = visit("linux"), list(load_recording(made.subjects["linux"][0]).events())
    names = page.locator("#lane-names text").all_text_contents()
    assert names == ["time", *(f"vCPU {cpu}" for cpu in range(4))]
    first = next(each for each in events if each.kind == "syscall" and not each.entry.is_launchers)
    assert chosen(page) == f"{first.cpu}:{first.id}"
    assert dict(rows(page, ".pairs tr"))["syscall.call"] == first.name
    for event in {each.cpu: each for each in events[:-100] if each.kind == "context"}.values():
        go_to(page, name := f"{event.cpu}:{event.id}")
        mark = page.locator(f'[data-event="{name}"] .mark')
        assert bars_at(mark, right=10) == [f"vCPU {event.cpu} runs"]


def test_a_commands_deadlock_opens_at_its_story(visit):
    assert "is switched out before it" in visit("stuck").inner_text("#inspector h2")


def test_races_are_listed_when_asked_for(visit):
    page = visit("races")
    accesses = {(what, place) for _, _, what, place, _ in rows(page, "#races .row")}
    assert accesses == {
        (f"{verb} tally.misses", place_of(TALLY, verb)) for verb in ("reads", "writes")
    }
    assert not visit("lost").is_visible("#races")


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
