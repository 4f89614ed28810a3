"""What sightings and files say of themselves, through a running service."""

import io

import numpy as np
from PIL import Image

from tests.photos import encode, family, photo
from tests.servers.processes import wait_for
from tests.servers.service import run
from tests.signing import Authority


def detail(service, image, **query):
    answer = service.http.get(f"/v1/images/{image}/thumbnail", params=query).raise_for_status()
    return np.abs(np.diff(np.asarray(Image.open(io.BytesIO(answer.content)).convert("L"), float))).max()


def test_one_graphic_label_blurs_every_version_and_a_claimed_date_decides_nothing(shared_service):
    service, (original, copy) = shared_service, family(0, 2)
    root = service.image(service.publish(original))["id"]
    assert detail(service, root, veiled=True) > 100
    group = service.group_of(service.publish(copy, graphic=True, claimed_at="2009-01-01"))
    assert detail(service, root, veiled=True) < 20 < 100 < detail(service, root)
    plain, labelled = (image["sightings"][0] for image in group["images"])
    assert group["graphic"] and labelled["claimed_at"].startswith("2009") and "graphic" not in plain
    assert not service.http.get("/v1/groups").json()["groups"][0]["first_seen_at"].startswith("2009")
    refusal = service.http.post("/v1/images", content=copy, params={"graphic": "perhaps"}).json()
    assert refusal["reason"] == "graphic must be true or false"


def test_an_image_that_is_seen_only_where_it_is_hidden_is_not_served(shared_service):
    service, get = shared_service, shared_service.http.get
    image = service.image(service.publish(encode(photo(1)), sighting_id="a/b", source="@away"))
    paths = [f"/v1/images/{image['id']}/{part}" for part in ("file", "thumbnail")]
    service.http.put("/v1/hidden-sightings/a%2Fb").raise_for_status()
    service.settle()
    assert [get(path).status_code for path in paths] == [404, 404] and detail(service, image["id"], veiled=True) == 0
    readable = ["/v1/monitor/spreading", f"/v1/images/{image['id']}/sightings", f"/v1/monitor/images/{image['id']}"]
    readable += [f"/v1/groups/{image['group_id']}{form}" for form in ("", "/export.html", "/export.csv")]
    assert not any(part in get(path).raise_for_status().text for path in readable for part in ("@away", "base64"))
    service.http.delete("/v1/hidden-sightings/a%2Fb").raise_for_status()
    service.settle()
    assert get(paths[0]).is_success and "@away" in get(readable[0]).text


def test_the_group_names_the_version_with_credentials_and_a_new_trust_list_applies_to_it(start_service, tmp_path):
    service, authority, (original, stripped) = start_service(), Authority(), family(2, 2)
    signed = service.publish(authority.sign(original, "trainedAlgorithmicMedia"))
    credentials = service.image(signed)["credentials"]
    assert (credentials["state"], credentials["declares_ai"]) == ("untrusted", True)
    assert service.group_of(service.publish(stripped))["credentials"] == {signed: credentials}
    service.stop()
    (tmp_path / "trust.pem").write_text("No certificates")
    assert (
        "no PEM certificates" in run("serve", data=tmp_path / "data", port=0, trust_list=tmp_path / "trust.pem").stderr
    )
    (tmp_path / "trust.pem").write_text(f"Subject: Example Root\n{authority.pem}")
    service = start_service(trust_list=tmp_path / "trust.pem")
    wait_for(lambda: service.image(signed)["credentials"]["state"] == "valid")
