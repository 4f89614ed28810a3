import asyncio
import json

import pytest

from phylostream.client import HttpClient, KafkaClient
from phylostream.client.broker import Broker
from phylostream.imaging.decoding import image_id
from phylostream.messages import Sighting
from phylostream.source_health import SourceHealth
from phylostream_services.pipeline.jobs.inbox_urls import RETRY_PAUSES
from tests.feeds import lead, page
from tests.photos import encode, family, photo
from tests.servers.processes import wait_for
from tests.servers.service import run
from tests.website import Website

HEAD = '<title>Flood</title><meta property="article:published_time" content="2024-03-01T12:00:00+01:00">'


@pytest.fixture
def site():
    with Website() as site:
        yield site


def article(site, first, second):
    site.pages |= {
        "/a": page(HEAD + lead("/1.jpg"), '<img src="/2.jpg" alt="Rain">'),
        "/1.jpg": first,
        "/2.jpg": second,
    }
    return f"{site.url}/a"


def test_a_link_is_searched_picture_by_picture_and_nothing_is_stored(shared_service, site):
    service, (original, copy), other = shared_service, family(0, 2), encode(photo(1))
    group_id = service.image(service.publish(original))["group_id"]
    url = article(site, copy, other)
    answer = service.http.post("/v1/search", json={"page_url": url}).json()
    found = answer["page"]
    assert answer["group_id"] == group_id and [each["group_id"] for each in found["pictures"]] == [group_id, None]
    assert (found["title"], found["outlet"], found["published_at"]) == ("Flood", "127.0.0.1", "2024-03-01T11:00:00Z")
    assert service.http.get(f"/v1/images/{image_id(other)}").status_code == 404
    printed = run("search", url, url=service.url).stdout
    assert printed.index("Flood") < printed.index("Seen before") < printed.index("No match")
    assert run("search", f"{site.url}/1.jpg", url=service.url).stdout.startswith("Seen before")


def test_a_link_that_gives_nothing_says_why(shared_service, site):
    elsewhere = f"http://localhost:{site.port}/1.jpg"
    site.pages |= {"/bare": page(), "/gone": page(lead("/0.jpg")), "/private": page(lead(elsewhere))}
    answers = [shared_service.http.post("/v1/search", json={"page_url": site.url + path}).json() for path in site.pages]
    assert [answer["code"] for answer in answers] == ["no_picture", "fetch_failed", "forbidden_address"]
    assert "/1.jpg" not in [request.path for request in site.requests]


def test_a_link_is_published_once_with_its_title_outlet_and_date_although_its_host_falters(shared_service, site):
    service, files = shared_service, [encode(photo(2)), encode(photo(3))]
    url = article(site, *files)
    answers = iter([(503, {}, b"")])
    site.pages["/a"] = lambda _, working=site.pages["/a"]: next(answers, working)
    for _ in range(2):
        receipt = json.loads(run("publish", "--page-url", url, url=service.url).stdout)
        service.settle()
    first, second = (service.http.get(f"/v1/images/{image_id(data)}/sightings").json()["sightings"] for data in files)
    assert [(each["sighting_id"], each["text"]) for each in first + second] == [
        (receipt["sighting_id"], "Flood"),
        (receipt["sighting_id"] + "#2", "Flood — Rain"),
    ]
    assert (first[0]["source"], first[0]["page_url"], first[0]["published_at"][:13]) == (
        "127.0.0.1",
        url,
        "2024-03-01T11",
    )
    assert not service.http.get("/v1/dead-letters").json()["dead_letters"]


def test_a_failing_host_is_tried_for_a_day():
    assert 86_400 <= sum(RETRY_PAUSES) < 2 * 86_400


def test_links_labels_hiding_and_health_pass_through_kafka(cluster, start_service, site):
    service, files = start_service(**cluster, fetch_hosts="127.0.0.1"), [encode(photo(number)) for number in range(3)]

    async def send():
        async with KafkaClient(Broker(cluster["broker"], cluster["topic_prefix"])) as client:
            await client.publish_page(article(site, *files[:2]), Sighting(sighting_id="page"))
            await client.publish(files[2], Sighting(graphic=True))
            await client.hide_sighting("page#2")
            await client.report_source(SourceHealth(id="one", kind="feed", name="https://me:hush@news.example/rss"))
        async with HttpClient(service.url) as client:
            return await client.search_page(f"{site.url}/a")

    assert len(asyncio.run(send())["page"]["pictures"]) == 2
    assert [service.group_of(image_id(data))["graphic"] for data in files] == [False, False, True]
    wait_for(lambda: service.http.get(f"/v1/images/{image_id(files[1])}/file").status_code == 404)
    [health] = wait_for(lambda: service.http.get("/v1/sources").json()["sources"])
    assert (health["name"], health["state"]) == ("https://news.example/rss", "empty")
