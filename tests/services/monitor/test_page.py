"""The page in a real Chromium. Tests share a service, so each uses a photo of its own."""

import base64
import csv
import re

from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.photos import encode, family, photo
from tests.services.monitor.using import assert_fits_a_phone, card, open_group, publish, upload
from tests.website import Website


def test_a_picture_appears_in_the_list_and_its_tree_grows_live(page, shared_service):
    files = family("astronaut", 4)
    page.goto(f"{shared_service.url}/#/?source=wire")
    expect(page.locator("#connection")).to_have_text("Live")
    publish(shared_service, files[:1], source="wire", text="Crew named")
    expect(page.locator(".ranking li")).to_contain_text(["Crew named"])
    assert_fits_a_phone(page)
    page.get_by_role("link", name="Crew named").click()
    expect(page.locator(".version")).to_contain_text("Only copy held")
    publish(shared_service, files[1:], published_at="2020-01-01")
    expect(page.locator(".card img")).to_have_count(4)
    expect(card(page, "wire").locator("img")).to_have_js_property("naturalWidth", 160)
    expect(page.locator(".findings p")).to_contain_text(["An old picture is back"])
    expect(page.locator(".key-versions")).to_contain_text(re.compile("Earliest seen.*outlet-0.*Cleanest.*wire"))
    assert_fits_a_phone(page)


def test_the_keyboard_leads_from_the_root_to_an_edge_and_its_slider(page, shared_service):
    ids = publish(
        shared_service, [encode(photo("coffee"), quality=95), encode(photo("coffee").crop((100, 50, 560, 380)))]
    )
    open_group(page, shared_service, ids[0])
    card(page, "outlet-0").press("ArrowRight")
    expect(page).to_have_url(re.compile(f"image={ids[1]}"))
    page.get_by_role("link", name=re.compile("Compare with its (likeliest )?parent")).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text(re.compile("Cropped|Shows"))
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".stage .after")).to_have_css("clip-path", "inset(0px 0px 0px 49%)")
    parent, child, crop = (
        page.locator(f".stage {part}").bounding_box() for part in (".before image", ".after image", ".crop")
    )
    assert abs((child["x"] - parent["x"]) / parent["width"] - 100 / 600) < 0.005
    assert all(abs(crop[key] - child[key]) < 8 for key in child)
    assert_fits_a_phone(page)


def test_an_image_is_checked_by_file_paste_drop_and_url_without_being_stored(page, shared_service):
    files = family("chelsea", 2)
    (original,) = publish(shared_service, files[:1], source="cat-desk")
    page.goto(f"{shared_service.url}/#/check")
    upload(page, files[1])
    expect(page.locator(".match")).to_contain_text(re.compile("Its (parent|nearest relative).*cat-desk.*Your image"))
    assert_fits_a_phone(page)
    send = """([kind, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt())], "a"));
        const options = { clipboardData: transfer, dataTransfer: transfer };
        dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options));
    }"""
    page.evaluate(send, ["paste", base64.b64encode(encode(photo("gravel"))).decode()])
    expect(page.locator(".notice")).to_contain_text(re.compile(r"No match.*Searched \d+ images?, seen from .* to "))
    page.evaluate(send, ["drop", base64.b64encode(b"plain words").decode()])
    expect(page.locator(".notice")).to_contain_text("not an image")
    with Website() as site:
        site.pages["/cat.jpg"] = files[0]
        page.get_by_label("Image URL").fill(f"{site.url}/cat.jpg")
        page.get_by_label("Image URL").press("Enter")
        expect(page.locator(".match")).to_contain_text("Identical")
    assert len(shared_service.group_of(original)["images"]) == 1


def test_hostile_text_stays_text_on_the_page_and_in_its_exports(page, shared_service, tmp_path):
    caption = '=1+1<img src=x onerror="document.title=1">'
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "<b>Photo desk</b>"
    files = [encode(photo("motorcycle"), quality=97, exif=exif), family("motorcycle", 2)[1]]
    ids = publish(shared_service, files, text=caption, page_url="javascript:alert(1)")
    open_group(page, shared_service, ids[0])
    expect(page.get_by_role("heading", level=1)).to_have_text(caption)
    expect(page.locator(".version")).to_contain_text(re.compile("Unverified.*<b>Photo desk</b>"))
    expect(page.locator("[onerror], [href^=javascript]")).to_have_count(0)
    for label in ("Download untouched", "CSV", "Export report"):
        with page.expect_download() as download:
            page.get_by_role("link", name=label).click()
        download.value.save_as(tmp_path / f"{label}.html")
    assert (tmp_path / "Download untouched.html").read_bytes() == files[0]
    table = csv.DictReader((tmp_path / "CSV.html").read_text("utf-8-sig").splitlines())
    assert [row["text"] for row in table] == [f"'{caption}"] * 2

    page.goto((tmp_path / "Export report.html").as_uri())
    expect(page.get_by_role("heading", level=2)).to_have_text([caption, "Appendix"])
    expect(page.locator("aside")).to_contain_text("inferred from pixels")
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 2
    assert_fits_a_phone(page)


def test_an_uploaded_photo_is_watched_for_new_sightings(page, shared_service):
    files = family("rocket", 2)
    page.goto(f"{shared_service.url}/#/watching")
    upload(page, files[0])
    expect(page.locator(".watch")).to_contain_text("Not published")
    expect(page.locator("#toast")).to_have_text("Watching mine.jpg.")
    (copy,) = publish(shared_service, files[1:], text="Lift-off")
    expect(page.locator(".watch")).to_contain_text(re.compile("1 new sighting.*Lift-off"))
    assert shared_service.events(watched=True)[-1]["data"]["image_id"] == copy
    assert_fits_a_phone(page)
    assert len(shared_service.group_of(copy)["images"]) == 1
    page.get_by_role("button", name="Stop watching").click()
    expect(page.locator("main")).to_contain_text("Nothing is being watched")
    assert shared_service.http.get("/v1/watches").json() == {"watches": []}


def test_a_large_tree_opens_folded_and_unfolds(page, shared_service):
    [real] = publish(shared_service, [encode(photo("retina"))])
    story = shared_service.http.get(f"/v1/monitor/groups/{real}").json()
    for number in range(1, 300):
        parent = story["images"][number // 30]
        story["images"].append(parent | {"id": str(number), "parent": parent["id"], "under": parent["id"]})
    page.route(f"**/v1/monitor/groups/{real}", lambda route: route.fulfill(json=story))
    page.route("**/thumbnail?*", lambda route: route.fulfill(body=encode(photo("retina").resize((8, 8)))))
    page.goto(f"{shared_service.url}/#/groups/{real}?image=299")
    page.get_by_role("tree").scroll_into_view_if_needed()
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()
    assert page.locator(".card").count() < 80
    page.get_by_role("button", name="Show all 300").click()
    expect(page.locator(".card")).to_have_count(300)
    expect(page.locator(".card[aria-selected=true]")).to_be_in_viewport()
    before = page.locator(".world").bounding_box()
    top = page.get_by_role("tree").bounding_box()["y"]
    page.mouse.move(100, top + 200)
    page.mouse.down()
    page.mouse.move(160, top + 240, steps=2)
    page.mouse.up()
    after = page.locator(".world").bounding_box()
    assert (round(after["x"] - before["x"]), round(after["y"] - before["y"])) == (60, 40)
    page.get_by_role("link", name="Archive").click()
    expect(page.get_by_role("tree")).to_have_count(0)
    page.go_back()
    page.get_by_label("Fit the tree").click()
    frame = page.get_by_role("tree").bounding_box()
    tops = page.locator(".card").evaluate_all("(cards) => cards.map((card) => card.getBoundingClientRect().y)")
    assert len(tops) == 300 and frame["y"] <= min(tops) < max(tops) <= frame["y"] + frame["height"]


def test_the_page_signs_in_with_a_token_and_recovers_from_a_restart(page, start_service):
    service = start_service(read_token="reader", publish_token="feeder", correct_token="editor")
    page.goto(service.url)
    page.get_by_label("Access token").fill("feeder")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".problem")).to_contain_text("right to read")
    page.get_by_label("Access token").fill("reader")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("main")).to_contain_text("Waiting for the first image")
    assert page.evaluate("document.cookie") == ""

    service.stop()
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    service.start()
    service.wait_ready()
    service.http.headers["Authorization"] = "Bearer feeder"
    service.publish(encode(photo("coins")), text="Back again")
    expect(page.locator(".ranking img")).to_have_js_property("naturalWidth", 384)
    page.get_by_role("link", name="Back again").click()
    expect(page.locator(".version")).to_contain_text("Only copy held")
    expect(page.get_by_role("button", name=re.compile("Watch|verdict|Judge|Take|More"))).to_have_count(0)
    page.goto(f"{service.url}/#/groups/{'0' * 64}")
    expect(page.locator("main")).to_contain_text("Not found")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Access token")).to_be_visible()
    for path in ("monitor/spreading", "watches", f"groups/{'0' * 64}/export.csv", f"monitor/edges/{'0' * 64}"):
        assert page.request.get(f"{service.url}/v1/{path}").status == 401
