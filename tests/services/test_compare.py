"""The edits between any two versions, over HTTP and from the command."""

from PIL import ImageDraw

from tests.photos import encode, photo
from tests.servers.service import run


def test_a_version_is_compared_with_the_cleanest_or_with_any_other(start_service, tmp_path):
    service, picture = start_service(), photo("coffee")
    ringed = picture.copy()
    ImageDraw.Draw(ringed).ellipse((40, 30, 160, 120), outline="lime", width=6)
    files = encode(picture, quality=92), encode(ringed), encode(picture.resize((300, 200))), encode(photo("coins"))
    original, marked, small, stranger = map(service.publish, files)
    service.settle()

    assert (service.group_of(marked)["cleanest"], service.group_of(marked)["doctored"]) == (original, {})
    answer = service.http.get(f"/v1/images/{marked}/edits").json()
    assert (answer["against"], [box["kind"] for box in answer["edits"]["altered"]]) == (original, ["overlay"])
    assert service.http.get(f"/v1/images/{marked}/edits?against={stranger}").status_code == 404
    assert service.http.get(f"/v1/images/{'0' * 64}/edits").status_code == 404
    assert service.http.get(f"/v1/images/{marked}/edits?against=nonsense").is_client_error

    (tmp_path / "small.jpg").write_bytes(files[2])
    said = run("compare", tmp_path / "small.jpg", marked, url=service.url).stdout
    assert "half the size, lacks the text or graphics at the top left" in said
    assert "overlay, in the other version" in said
    assert run("compare", original, url=service.url).stdout == "This is the cleanest version held.\n"
    assert "half the size" in run("compare", small, url=service.url).stdout
