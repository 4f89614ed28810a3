"""Alerts, sources, checked links and what files say, in a real Chromium."""

import re
import subprocess

from playwright.sync_api import expect

from tests import feeds
from tests.photos import encode, family, photo
from tests.servers.service import PHYLOSTREAM, environment
from tests.signing import Authority
from tests.website import Website


def test_an_alert_is_made_tried_and_deleted_and_its_secrets_are_shown_once(page, shared_service):
    with Website() as site:
        site.pages["/hush"] = b""
        page.goto(f"{shared_service.url}/#/alerts")
        page.get_by_label("When").select_option("taking_off")
        page.get_by_label("Send to").fill(f"http://localhost:{site.port}/hush")
        page.get_by_role("button", name="Add alert").click()
        expect(page.locator("main")).to_contain_text("is not a public address")
        page.get_by_label("Send to").fill(f"{site.url}/hush")
        page.get_by_role("button", name="Add alert").click()
        expect(page.locator("main")).to_contain_text("whsec_")
        page.reload()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The test was delivered.")).to_be_visible()
        assert len(site.requests) == 1 and not re.search("whsec_|hush", page.content())
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No alerts yet")).to_be_visible()


def test_each_feed_of_a_running_watch_shows_its_health(page, shared_service, tmp_path):
    with Website() as site:
        site.pages["/p.jpg"] = encode(photo("rocket"))
        site.pages |= {"/good": feeds.rss('<media:content url="/p.jpg"/>'), "/bare": feeds.rss("<title>Words</title>")}
        command = [PHYLOSTREAM, "watch", "feed", *(f"{site.url}/{name}" for name in ("good", "bare", "gone"))]
        with subprocess.Popen(command, env=environment({"url": shared_service.url, "data": tmp_path})) as watch:
            try:
                page.goto(f"{shared_service.url}/#/sources")
                states = [
                    re.compile("gone.*Failing.*404"),
                    re.compile("bare.*No pictures"),
                    re.compile("good.*1 picture"),
                ]
                expect(page.locator(".tile")).to_contain_text(states)
            finally:
                watch.terminate()


def test_a_link_shows_each_of_its_pictures_answers(page, shared_service):
    original, copy = family("coffee", 2)
    shared_service.image(shared_service.publish(original))
    with Website() as site:
        site.pages |= {"/1.jpg": encode(photo("coins")), "/2.jpg": copy}
        site.pages["/a"] = feeds.page(feeds.lead("/1.jpg") + "<title>&lt;b&gt;Flood</title>", '<img src="/2.jpg">')
        page.goto(f"{shared_service.url}/#/check")
        page.locator("input[type=url]").fill(f"{site.url}/a")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="<b>Flood")).to_be_visible()
    expect(page.get_by_role("heading", name="No match")).to_be_visible()
    page.get_by_role("button", name="Seen before").click()
    expect(page.get_by_role("link", name="Open its tree")).to_be_visible()


def test_a_group_tells_of_credentials_and_stays_blurred_until_clicked(page, shared_service):
    original, stripped = family("chelsea", 2)
    shared_service.publish(Authority().sign(original, "trainedAlgorithmicMedia"))
    copy = shared_service.image(shared_service.publish(stripped, graphic=True))
    page.goto(f"{shared_service.url}/#/groups/{copy['group_id']}?image={copy['id']}")
    expect(page.get_by_text("One version carries Content Credentials.")).to_be_visible()
    expect(page.get_by_text("Declares AI generation")).to_be_visible()
    report = shared_service.http.get(f"/v1/groups/{copy['group_id']}/export.html").text
    assert "they declare AI generation" in report and "blurred" in report
    expect(page.locator("main img:not([src*=veiled])")).to_have_count(0)
    page.locator(".preview image").click()
    expect(page.locator("main img[src*=veiled], main image[href*=veiled]")).to_have_count(0)
