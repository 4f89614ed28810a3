import asyncio
import json
import socket
import threading

from standardwebhooks import Webhook

from phylostream.client import HttpClient
from tests.photos import encode, photo
from tests.servers.processes import wait_for
from tests.servers.service import run


def watch(service, number):
    data = encode(photo(number))
    image = service.image(service.publish(data))
    service.http.put(f"/v1/watches/{image['id']}").raise_for_status()
    return data, image["group_id"]


def add(service, to, when="watched"):
    return service.http.post("/v1/alerts", json={"when": when, "to": to}).raise_for_status().json()


def test_a_program_and_a_person_are_told_while_other_receivers_refuse_and_hang(start_service, site, mailbox):
    service = start_service(fetch_hosts="127.0.0.1")
    data, group_id = watch(service, 0)
    site.pages["/refuses"] = (403, {}, b"")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        add(service, f"http://127.0.0.1:{silent.getsockname()[1]}/hush")
        refusing = add(service, f"{site.url}/refuses?hush")
        secret = json.loads(run("alerts", "add", "watched", f"{site.url}/hook?hush", url=service.url).stdout)["secret"]
        add(service, mailbox.url)
        service.publish(data, source="Harbour Post", text="@channel look")
        request = wait_for(lambda: next((each for each in site.requests if each.path == "/hook?hush"), None))
        message = wait_for(lambda: mailbox.messages)[0].get_body(["plain"]).get_content()

    event = Webhook(secret).verify(request.body, dict(request.headers))
    assert (event["type"], event["subject"]) == ("phylostream.alert.watched.v1", group_id)
    assert event["data"]["sighting"]["text"] == "@channel look"
    assert f"{service.url}/#/groups/{group_id}" in message and "Harbour Post" in message and "@channel" not in message

    wait_for(lambda: "403" in (service.http.get("/v1/alerts").json()["alerts"][1]["last_error"] or ""))
    tried, listed = (
        run("alerts", "test", refusing["id"], url=service.url),
        run("alerts", "list", url=service.url).stdout,
    )
    assert tried.returncode == 1 and "403" in tried.stderr and len(listed.splitlines()) == 4
    shown = listed + tried.stderr + service.log.read_text()
    assert not any(hidden in shown for hidden in ("hush", secret, "desk@"))


def test_a_manifest_and_a_folder_are_imported_as_archives(shared_service, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(photo(2)))
    (tmp_path / ".list.csv").write_text("file,source\na.jpg,Post")
    for arguments in (["--manifest", tmp_path / ".list.csv"], [tmp_path], [tmp_path / "a.jpg", "--source", "Wire"]):
        run("publish", *arguments, url=shared_service.url).check_returncode()
    shared_service.settle()
    assert [event["data"]["sighting"].get("archived") for event in shared_service.events()] == [True, True, None]


def test_an_alert_outlasts_a_receiver_that_is_down_and_a_crash(start_service, site):
    service, working = start_service(fetch_hosts="127.0.0.1"), threading.Event()
    site.pages["/hook"] = lambda request: b"" if working.is_set() else (503, {}, b"")
    data, _ = watch(service, 1)
    add(service, f"{site.url}/hook")
    service.publish(data)
    wait_for(lambda: site.requests)
    service.process.kill()
    service.stop()
    working.set()
    service = start_service(fetch_hosts="127.0.0.1")
    wait_for(lambda: service.http.get("/v1/alerts").json()["alerts"][0]["last_delivered_at"])
    assert len(site.requests) > 1 and len({(each.headers["webhook-id"], each.body) for each in site.requests}) == 1


def test_rules_need_the_right_to_correct_and_a_destination_that_the_guard_allows(start_service, site):
    service = start_service(fetch_hosts=f"127.0.0.1:{site.port}", read_token="r,c", correct_token="c")

    def post(token, **rule):
        answer = service.http.post("/v1/alerts", json=rule, headers={"Authorization": f"Bearer {token}"})
        return answer.json()["code"]

    assert post("r", when="watched", to=site.url) == "forbidden"
    assert post("c", when="watched", to=service.url) == "forbidden_address"
    assert post("c", when="sometimes", to=site.url) == "bad_request"

    async def manage():
        async with HttpClient(service.url, "c") as client:
            rule = await client.add_alert("taking_off", f"{site.url}/hook", name="Night desk")
            await client.test_alert(rule.id)
            assert await client.alerts() == [rule.model_copy(update={"secret": None})]
            await client.delete_alert(rule.id)
            assert not await client.alerts()

    asyncio.run(manage())
    assert [json.loads(request.body)["type"] for request in site.requests] == ["phylostream.alert.test.v1"]
