"""Composites and their sources, over HTTP and in a real Chromium."""

from playwright.sync_api import expect

from tests.drawings import side_by_side
from tests.photos import encode, photo


def test_a_composite_and_its_sources_point_to_each_other(page, shared_service):
    service = shared_service
    cat, cup = (service.publish(encode(photo(name)), text=f"A {name}", source="wire") for name in ("chelsea", "coffee"))
    service.settle()
    page.request.put(f"{service.url}/v1/watches/{cat}")
    collage = service.publish(encode(side_by_side(photo("chelsea"), photo("coffee"))), text="Both", source="meme")
    service.settle()

    page.goto(f"{service.url}/#/groups/{collage}")
    made_from = page.get_by_role("region", name="Made from")
    expect(made_from.locator("rect")).to_have_count(4)
    made_from.get_by_role("link", name="A coffee").click()
    expect(page.get_by_role("region", name="Used in")).to_contain_text("Both")
    assert [use["image_id"] for use in service.group_of(cup)["used_in"]] == [collage]

    page.goto(f"{service.url}/#/watching")
    expect(page.locator(f"a[href^='#/groups/{collage}']")).to_be_visible()

    page.goto(f"{service.url}/#/check")
    other = encode(side_by_side(photo("astronaut"), photo("chelsea")))
    page.locator("input[type=file]").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": other})
    expect(page.get_by_role("region", name="Made from")).to_contain_text("A chelsea")
