"""A fact-checker's job in a real Chromium: find, correct, judge and hand over. Each test has pictures of its own."""

import re

from playwright.sync_api import expect

from tests.photos import encode, photo
from tests.pictures import copies
from tests.servers.nginx import PASSWORD, USER, SignInProxy
from tests.services.monitor.using import assert_fits_a_phone, card, confirm, open_group, press, publish, upload
from tests.stages.test_donors import ASTRONAUT, COFFEE, COLLAGE


def test_the_archive_finds_an_old_picture_and_its_page_finds_an_outlet(page, shared_service):
    files = copies(1, 3)
    publish(shared_service, files[:2], text="Shark on the freeway", published_at="2012-10-29T12:00Z")
    [last] = publish(shared_service, files[2:], text="高速道路にサメ", source="Daily Planet", published_at="2017-08-28")
    publish(shared_service, copies(2, 1), text="A shark in a tank", published_at="2020-01-01")
    page.goto(f"{shared_service.url}/#/archive?q=SHARK")
    expect(page.locator(".ranking h2")).to_have_text(["Shark on the freeway", "A shark in a tank"])
    page.get_by_label("Order").select_option(label="Latest first")
    expect(page.locator(".ranking h2")).to_have_text(["A shark in a tank", "Shark on the freeway"])
    page.get_by_label("To", exact=True).fill("2012-10-29")
    press(page, "Search")
    expect(page.locator(".ranking li")).to_contain_text([re.compile("freeway.*Came back")])
    assert_fits_a_phone(page)
    page.locator(".ranking a").click()
    expect(page.locator(".chart")).to_contain_text(re.compile("Peak: 2 sightings.*UTC.*4 years"))
    expect(page.locator(".claims li")).to_contain_text(["Shark on the freeway", "高速道路にサメ"])
    press(page, "By version")
    expect(page.locator(".series li")).to_have_count(3)
    page.get_by_label("Outlet").fill("planet")
    expect(page.locator(".finder .sighting")).to_have_count(1)
    page.locator(".finder").get_by_label("Show this version").press("Enter")
    expect(page).to_have_url(re.compile(last))
    expect(card(page, "Daily Planet")).to_be_focused()


def test_a_root_and_a_parent_are_set_shown_as_a_persons_and_undone(page, shared_service):
    ids = publish(shared_service, copies(3, 3))
    open_group(page, shared_service, ids[2])
    press(page, "Make it the root")
    confirm(page, "Make it the root", reason="The photographer sent it")
    expect(card(page, "outlet-2")).to_contain_text("Set by a person")
    expect(page.locator(".decisions")).to_contain_text(re.compile("set the root.*The photographer sent it"))
    card(page, "outlet-0").click()
    expect(page.locator(".version")).to_contain_text("outlet-0")
    press(page, "Set its parent")
    card(page, "outlet-1").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Parent: outlet-1.*Copy: outlet-0"))
    confirm(page, "Set the parent")
    expect(card(page, "outlet-0")).to_contain_text("Set by a person")
    assert [shared_service.image(each)["parent"] for each in ids] == [ids[1], ids[2], None]
    press(page.locator("#toast"), "Undo")
    expect(page.locator(".decisions li.undone")).to_have_count(1)
    press(page.locator(".decisions"), "Undo")
    confirm(page, "Undo")
    expect(page.get_by_text("Set by a person")).to_have_count(0)
    assert shared_service.image(ids[0])["parent"] is None


def test_pictures_are_joined_and_then_taken_down_in_one_step(page, shared_service):
    ids = publish(shared_service, [*copies(4, 2), *copies(5, 1)])
    open_group(page, shared_service, ids[0])
    press(page, "More…")
    press(page, "Join another picture")
    confirm(page, "Find it", address=f"{shared_service.url}/#/groups/{ids[2]}")
    confirm(page, "Join")
    expect(page.locator(".card img")).to_have_count(3)
    press(page, "More…")
    press(page, "Take the picture down")
    expect(page.get_by_role("dialog").locator("img")).to_have_count(3)
    confirm(page, "Take down")
    expect(page.get_by_role("heading", level=1)).to_have_text("Spreading now")
    assert {shared_service.image(each)["status"] for each in ids} == {"removed"}


def test_a_donor_is_confirmed_and_rejected(page, shared_service):
    *_, collage = publish(shared_service, [COFFEE, ASTRONAUT, COLLAGE])
    open_group(page, shared_service, collage)
    links = page.get_by_label("Made from").locator("li")
    press(links.first, "Confirm")
    confirm(page, "Confirm")
    expect(links.first).to_contain_text("Confirmed")
    press(links.last, "Reject")
    confirm(page, "Reject")
    expect(links).to_have_text([re.compile("Confirmed")])
    shared_service.settle()
    assert [donor["confidence"] for donor in shared_service.image(collage)["donors"]] == [1]


def test_a_verdict_shows_in_the_list_in_check_and_on_the_reports_first_page(page, shared_service, tmp_path):
    files = copies(6, 3)
    ids = publish(shared_service, files[:2], source="verdict-wire", text="Flood in York")
    open_group(page, shared_service, ids[0])
    press(page, "Give a verdict")
    confirm(page, "Record", verdict="Authentic", note="<b>Leeds</b>, 2015", url="https://checks.example/1")
    press(page, "Judge this claim")
    confirm(page, "Record", verdict="Miscaptioned")
    expect(page.locator(".ruling")).to_contain_text(["Flood in York", "<b>Leeds</b>, 2015"])
    assert_fits_a_phone(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export report").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto(f"{shared_service.url}/#/?source=VERDICT-wire")
    expect(page.locator(".ranking .verdict")).to_have_text(["Authentic", "Miscaptioned (a caption)"])
    page.goto(f"{shared_service.url}/#/archive?verdict=miscaptioned")
    expect(page.locator(".ranking h2")).to_have_text(["Flood in York"])
    page.goto(f"{shared_service.url}/#/check")
    upload(page, files[2])
    expect(page.get_by_role("link", name="Read the published check")).to_have_attribute(
        "href", "https://checks.example/1"
    )

    page.goto((tmp_path / "report.html").as_uri())
    page.set_viewport_size({"width": 695, "height": 1024})  # A4, within its margins
    page.emulate_media(media="print")
    first_page = page.locator(".findings")
    expect(first_page).to_contain_text(re.compile("Miscaptioned.*Authentic.*Earliest.*Cleanest.*Peak", re.S))
    expect(first_page).to_be_in_viewport(ratio=1)


def test_a_picture_that_is_marked_graphic_is_blurred_until_it_is_clicked(page, shared_service):
    [image] = publish(shared_service, [encode(photo("coins"))])
    open_group(page, shared_service, image)
    shown = page.locator(".preview image")
    expect(shown).to_be_visible()
    press(page, "More…")
    press(page, "Mark as graphic")
    confirm(page, "Mark as graphic")
    expect(page.locator(".veil")).to_be_visible()
    veiled = shared_service.http.get(shown.get_attribute("href")).content
    shown.click()
    assert len(shared_service.http.get(shown.get_attribute("href")).content) > 2 * len(veiled)


def test_the_job_is_done_on_separate_workers_behind_a_tls_sign_in_proxy(
    browser, start_service, launch, cluster, postgresql, tmp_path
):
    store = cluster | {"database": postgresql.new_database()}
    tokens = dict.fromkeys(["read_token", "publish_token", "correct_token", "proxy_token"], "the-proxy")
    monitor = start_service("monitor", **store, **tokens)
    for role in ("feature", "detector", "phylogeny"):
        start_service("worker", role, **store, wait=False)
    monitor.http.headers["Authorization"] = "Bearer the-proxy"
    proxy, files = launch(SignInProxy, tmp_path, monitor.url, "the-proxy"), copies(7, 4)
    ids = publish(monitor, files[:3], text="Bridge down")
    login = {"username": USER, "password": PASSWORD}
    with browser.new_context(ignore_https_errors=True, http_credentials=login) as context:
        page = context.new_page()
        page.goto(f"{proxy.url}#/archive?q=bridge")
        expect(page.locator("#account")).to_have_text(USER)
        page.locator(".ranking a").click()
        expect(page.locator("#connection")).to_have_text("Live")
        card(page, "outlet-2").click()
        expect(page.locator(".version")).to_contain_text("outlet-2")
        press(page, "Detach")
        confirm(page, "Detach", reason="Another bridge")
        expect(page.locator(".card img")).to_have_count(2)
        press(page.locator(".decisions"), "Undo")
        confirm(page, "Undo")
        press(page, "Give a verdict")
        confirm(page, "Record", verdict="Staged")
        expect(page.locator(".ruling")).to_contain_text(re.compile(f"Staged.*{USER}"))
        [later] = publish(monitor, files[3:])
        expect(page.locator(".card img")).to_have_count(4)
    assert monitor.image(later)["group_id"] == monitor.image(ids[2])["group_id"] == ids[0]
    assert [(each["verdict"], each["actor"]) for each in monitor.events()[-1]["data"]["verdicts"]] == [("staged", USER)]
