"""The page under slow replies, double clicks, outages and the Back button."""

import re
import signal

from PIL import ImageOps
from playwright.sync_api import expect

from tests.photos import encode, photo
from tests.pictures import copies
from tests.services.monitor.using import card, confirm, open_group, press, publish, sign_in, upload


def test_a_slow_reply_cannot_detach_the_version_that_was_selected_before(page, shared_service):
    ids = publish(shared_service, copies(1, 3))
    open_group(page, shared_service, ids[1])
    expect(page.get_by_role("button", name="Detach", exact=True)).to_be_visible()
    held = []
    page.route(f"**/monitor/images/{ids[2]}", lambda route: held.append(route))
    card(page, "outlet-2").click()
    assert page.get_by_role("button", name="Detach", exact=True).count() == 0
    page.unroute_all()
    press(page, "Detach")
    expect(page.get_by_role("dialog").locator("img")).to_have_attribute("src", re.compile(ids[2]))
    confirm(page, "Detach")
    page.get_by_role("link", name="Open the new group").click()
    expect(page.get_by_role("treeitem")).to_contain_text(["outlet-2"])
    page.goto(f"{shared_service.url}/#/groups/{ids[0]}?image={ids[2]}")
    expect(page.get_by_text("is now in another group")).to_be_visible()


def test_watches_end_one_at_a_time_and_other_browsers_learn_of_them(page, shared_service):
    ids = publish(shared_service, [*copies(2, 2), *copies(3, 1)])
    page.goto(f"{shared_service.url}/#/watching")
    expect(page.locator("#connection")).to_have_text("Live")
    upload(page, copies(4, 1)[0][:100], "damaged.jpg")
    expect(page.locator("#toast")).to_contain_text(re.compile("^(?!Watching)."))
    page.wait_for_event("response", lambda response: response.url.endswith("/pulse"))
    for image, label in zip(ids[1:], ["a colleague's", "another's"], strict=True):
        shared_service.http.put(f"/v1/watches/{image}", params={"label": label})
    expect(page.locator(".watch")).to_have_count(2, timeout=15_000)
    page.get_by_role("button", name="Stop watching").first.dblclick(delay=150)
    expect(page.locator(".watch h2")).to_have_text(["a colleague's"])
    open_group(page, shared_service, ids[0])
    press(page, "Watch")
    press(page, "Stop watching")
    expect(page.get_by_role("button", name="Watch", exact=True)).to_be_visible()
    assert [watch["label"] for watch in shared_service.http.get("/v1/watches").json()["watches"]] == ["a colleague's"]


def test_a_long_list_keeps_its_filters_its_order_and_its_place(page, shared_service):
    files = [copies(seed, 1)[0] for seed in range(100, 142)]
    for number, data in enumerate(files):
        shared_service.publish(data, source="Long Wire", text=f"Story {number}")
    shared_service.settle()
    page.goto(shared_service.url)
    page.get_by_label("Source").press_sequentially("long wire")
    press(page, "Week")
    expect(page).to_have_url(re.compile(r"hours=168&source=long\+wire"))
    expect(page.locator(".ranking li").first).to_contain_text("1 at this source")
    press(page, "Show more")
    rows = page.locator(".ranking li")
    expect(rows).to_have_count(42)
    rows.last.hover()
    shared_service.publish(files[0], source="another", text="Story 0")
    expect(rows.last).to_contain_text(re.compile("Story 0.*2 sightings"))
    rows.nth(30).click()
    expect(page.get_by_role("tree")).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(42)
    expect(rows.nth(30)).to_be_in_viewport()


def test_back_keeps_a_checks_result_and_a_mirrored_copy_reads_forwards(page, shared_service):
    original = encode(photo("chelsea"), quality=95)
    mirrored = encode(ImageOps.mirror(photo("chelsea")).crop((20, 10, 430, 290)), quality=75)
    ids = publish(shared_service, [original, mirrored, mirrored + b"\0", original + b"\0"])
    page.goto(f"{shared_service.url}/#/check")
    upload(page, mirrored)
    page.get_by_role("link", name="Open its tree").click()
    expect(page.get_by_role("tree")).to_be_visible()
    page.go_back()
    expect(page.locator(".match")).to_contain_text("Identical")
    page.goto(f"{shared_service.url}/#/edges/{ids[1]}?parent={ids[0]}")
    expect(page.locator(".side").first).to_contain_text("mirrored here")
    assert page.locator(".after image").evaluate("(image) => image.getScreenCTM().a") > 0
    shares = [
        int(re.sub(r"\D", "", text)) for text in page.locator(".candidates a > b").all_inner_texts() if "<" not in text
    ]
    assert 0 < sum(shares) <= 100


def test_errors_and_broken_thumbnails_recover_by_themselves(page, shared_service):
    [image] = publish(shared_service, copies(5, 1))
    page.route("**/monitor/groups/*", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    page.route("**/thumbnail?size=160*", lambda route: route.abort(), times=1)
    open_group(page, shared_service, image)
    expect(page.locator("main")).to_contain_text("Something went wrong")
    expect(page.locator(".card img")).to_have_js_property("naturalWidth", 160)
    page.goto(f"{shared_service.url}/#/edges/{'a' * 64}")
    expect(page.locator(".notice")).to_contain_text("Not found")
    assert "a" * 64 not in page.locator("main").inner_text()
    page.goto(f"{shared_service.url}/#/archive?sort=size")
    expect(page.locator(".notice")).to_contain_text("Sort must be")


def test_live_goes_off_while_the_service_hangs_and_a_half_typed_token_survives(page, start_service):
    service = start_service(read_token="reader", publish_token="feeder", token_names="Day desk=reader")
    service.http.headers["Authorization"] = "Bearer feeder"
    page.goto(f"{service.url}/#/check")
    sign_in(page, "reader")
    expect(page.locator("#account")).to_contain_text("Day desk")
    page.get_by_role("link", name="Spreading now").click()
    expect(page.locator("#connection")).to_have_text("Live")
    service.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#connection")).to_have_text("Not answering", timeout=10_000)
    service.process.send_signal(signal.SIGCONT)
    expect(page.locator("#connection")).to_have_text("Live")
    page.context.clear_cookies()
    service.publish(copies(1, 1)[0])
    page.get_by_label("Access token").fill("rea")
    service.publish(copies(2, 1)[0])
    page.wait_for_timeout(2000)
    expect(page.get_by_label("Access token")).to_have_value("rea")
