"""No container engine runs the manifests here, so they are validated, and checked against the program."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import typer.main
import yaml

from phylostream_services.cli import app
from phylostream_services.runtime.app import create_app
from tests.servers.processes import CannotStartError, from_conda_forge
from tests.servers.service import environment, run

ROOT = Path(__file__).parents[2]
KUBERNETES = "1.33"
SECRETS = dict.fromkeys(re.findall(r"^(\w+)=", (ROOT / "k8s/secret.example.env").read_text(), re.MULTILINE), "secret")
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_VARIABLES = dict(re.findall(r"^ENV (PHYLOSTREAM_\w+)=(.*)", DOCKERFILE, re.MULTILINE))


def output(program, *arguments, **variables):
    try:
        path = shutil.which(program) or from_conda_forge(program, program) / "bin" / program
    except CannotStartError as error:
        pytest.skip(str(error))
    return subprocess.run(
        [path, *arguments], env=environment(variables), cwd=ROOT, check=True, stdout=subprocess.PIPE
    ).stdout


@pytest.fixture(scope="module", params=["base", "overlays/autoscaling"])
def resources(request):
    return list(yaml.safe_load_all(output("kustomize", "build", f"k8s/{request.param}")))


def of_kind(resources, *kinds):
    found = [resource for resource in resources if resource["kind"] in kinds]
    assert found
    return found


@pytest.fixture
def parse(monkeypatch):
    """Read a command line and its variables as the program would, and return the settings. Nothing is run."""

    def parse(arguments, variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            command = typer.main.get_command(app).commands[arguments[0]]
            return command.make_context(arguments[0], list(arguments[1:])).params

    return parse


def assert_known(variables):
    known = {option.envvar for option in typer.main.get_command(app).commands["serve"].params}
    assert {name for name in variables if name.startswith("PHYLOSTREAM_")} <= known


def test_resources_fit_their_schemas(resources):
    for resource in resources:
        if resource["kind"] != "ScaledObject":  # a custom resource; see the test of the scalers
            kubernetes_validate.validate(resource, KUBERNETES, strict=True)


def test_every_selector_finds_one_workload(resources):
    pods = [each["spec"]["template"]["metadata"]["labels"] for each in of_kind(resources, "Deployment", "Job")]
    for resource in of_kind(resources, "Deployment", "Service", "PodDisruptionBudget"):
        selector = resource["spec"]["selector"].get("matchLabels", resource["spec"]["selector"])
        assert sum(selector.items() <= labels.items() for labels in pods) == 1


def test_pods_are_confined_and_run_commands_that_the_program_accepts(resources, parse):
    (settings,) = of_kind(resources, "ConfigMap")
    variables = IMAGE_VARIABLES | settings["data"] | SECRETS
    assert_known(variables)
    for workload in of_kind(resources, "Deployment", "Job"):
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert (
            f"\nUSER {pod['securityContext']['runAsUser']}\n" in DOCKERFILE and pod["securityContext"]["runAsNonRoot"]
        )
        assert container["securityContext"]["readOnlyRootFilesystem"] and pod["enableServiceLinks"] is False
        assert container["envFrom"][0] == {"configMapRef": {"name": settings["metadata"]["name"]}}
        amounts = [amount for group in ("requests", "limits") for amount in container["resources"][group].values()]
        assert all(re.fullmatch(r"\d+(m|Mi|Gi)?", amount) for amount in amounts)
        parsed = parse(container["args"], variables)
        assert parsed["database"] and parsed["objects"]  # so that nothing is written to the read-only data folder
        if workload["kind"] == "Deployment":
            assert container["ports"] == [{"name": "http", "containerPort": parsed["port"]}]
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert "get" in create_app(monitor=False).openapi()["paths"][container[probe]["httpGet"]["path"]]


def test_scalers_name_real_workers_topics_and_consumer_groups():
    resources = list(yaml.safe_load_all(output("kustomize", "build", "k8s/overlays/autoscaling")))
    workers = {each["metadata"]["name"]: each["spec"] for each in of_kind(resources, "Deployment")}
    needed = run("topics").stdout
    for scaler in of_kind(resources, "ScaledObject"):
        worker, lag = workers[scaler["spec"]["scaleTargetRef"]["name"]], scaler["spec"]["triggers"][0]["metadata"]
        role = worker["template"]["spec"]["containers"][0]["args"][1]
        assert "replicas" not in worker and lag["consumerGroup"].endswith(f".{role}")
        assert lag["topic"].endswith({"feature": ".images", "phylogeny": ".matches"}[role])
        assert lag["topic"] in needed and lag["consumerGroup"] in needed


def test_compose_is_valid_stays_on_loopback_and_runs_commands_that_the_program_accepts(parse):
    services = json.loads(output("docker-compose", "config", "--format", "json", POSTGRES_PASSWORD="x", **SECRETS))[
        "services"
    ]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    ours = {name: service for name, service in services.items() if "build" in service}
    assert set(ours) == {"migrate", "feature", "detector", "phylogeny", "monitor"}
    for name, service in ours.items():
        assert_known(service["environment"])
        parsed = parse(service["command"], IMAGE_VARIABLES | service["environment"])
        if name != "migrate":
            assert f"://{parsed['broker']}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_the_image_copies_files_that_exist_and_starts_a_command_that_the_program_accepts(parse):
    allowed = (ROOT / ".dockerignore").read_text().split()
    for line in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((ROOT / name).exists() and f"!{name}" in allowed for name in line.split())
    command = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    assert parse(command, IMAGE_VARIABLES)["host"] == "0.0.0.0"
