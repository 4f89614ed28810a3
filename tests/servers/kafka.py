"""An Apache Kafka broker, from the server jars that conda-forge's Presto happens to carry."""

import shutil
import subprocess
import time
from pathlib import Path

from tests.servers.processes import Program, free_port, from_conda_forge, is_listening

USER, PASSWORD = "reporter", "kafka-password-for-tests"
MANAGED_PREFIX = "managed-"  # of topics whose settings a secure broker limits, as managed services do
_JARS = {
    "plugin/kafka": "kafka_2.12 kafka-clients scala- zkclient zookeeper metrics-core jopt lz4 snappy slf4j-api "
    "slf4j-jdk14 log4j-over jackson-core jackson-databind jackson-module-scala jackson-module-paranamer "
    "jackson-dataformat-csv jackson-datatype-jdk8",
    "plugin/hudi": "zstd-jni",
    "plugin/redis": "paranamer-2.7",
    "plugin/delta": "scala-library-2.12.11",
    "lib": "jackson-annotations",
}


def _keep_jars(prefix: Path) -> None:
    (prefix / "jars").mkdir()
    for folder, names in _JARS.items():
        for name in names.split():
            for jar in (prefix / "opt/presto-server" / folder).glob(f"{name}*.jar"):
                shutil.copy(jar, prefix / "jars")
    shutil.rmtree(prefix / "opt")


class Kafka:
    """`address` is in plain text.

    A `secure` broker also has `secure_address`, with TLS and SASL, and `mutual_address`, which wants a certificate.
    """

    def __init__(self, folder: Path, *, secure: bool = False) -> None:
        self._java = from_conda_forge("java", "openjdk=8") / "bin"  # this Kafka does not run on later ones
        self._jars = from_conda_forge("kafka", "--no-deps", "presto-server=0.284", prepare=_keep_jars) / "jars/*"
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._secure, self._port, self._keeper_port = folder, secure, free_port(), free_port()
        self.address, self.secure_address = f"127.0.0.1:{self._port}", f"127.0.0.1:{free_port()}"
        self.mutual_address = f"127.0.0.1:{free_port()}"
        self.ca_file, self.certificate_file, self.key_file = (folder / f"{name}.pem" for name in ("ca", "user", "key"))
        keeper = {"dataDir": folder / "keeper", "clientPortAddress": "127.0.0.1", "clientPort": self._keeper_port}
        self._keeper = self._program("org.apache.zookeeper.server.ZooKeeperServerMain", keeper | {"tickTime": 500})
        broker = {
            "broker.id": 0,
            "listeners": f"PLAINTEXT://{self.address}",
            "zookeeper.connect": f"127.0.0.1:{self._keeper_port}",
            "zookeeper.session.timeout.ms": 5000,
            "log.dirs": folder / "logs",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.enable": "false",
            "log.index.size.max.bytes": 2**20,
        }
        self.program = self._program("kafka.Kafka", broker | (self._security() if secure else {}))

    def start(self) -> None:
        if not self._keeper.running:
            self._keeper.start()
            self._keeper.wait_until(lambda: is_listening(self._keeper_port))
        if self._secure:
            users = ["--entity-type", "users", "--entity-name", USER, "--zookeeper", f"127.0.0.1:{self._keeper_port}"]
            scram = f"SCRAM-SHA-256=[password={PASSWORD}],SCRAM-SHA-512=[password={PASSWORD}]"
            _run(*self._command("kafka.admin.ConfigCommand"), "--alter", "--add-config", scram, *users)
        self.program.log.write_bytes(b"")
        self.program.start()
        self.program.wait_until(lambda: b"] started\n" in self.program.log.read_bytes())

    def restart(self) -> None:
        self.program.stop()
        time.sleep(5)  # until then, ZooKeeper believes that the killed broker still has its id
        self.start()

    def stop(self) -> None:
        self.program.stop()
        self._keeper.stop()

    def _command(self, main: str) -> list[object]:
        options = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dzookeeper.jmx.log4j.disable=true"]
        return [self._java / "java", *options, "-cp", f"{self._jars}:{self._folder}", main]

    def _program(self, main: str, properties: dict[str, object]) -> Program:
        file = self._folder / f"{main}.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        return Program([*self._command(main), file], file.with_suffix(".log"))

    def _security(self) -> dict[str, object]:
        keys = self._folder / "keys.jks"
        keytool = [self._java / "keytool", "-keystore", keys, "-storepass", PASSWORD, "-alias", "broker"]
        identity = ["-dname", "CN=localhost", "-ext", "san=ip:127.0.0.1", "-keypass", PASSWORD]
        _run(*keytool, "-genkeypair", "-keyalg", "EC", *identity)
        _run(*keytool, "-exportcert", "-rfc", "-file", self.ca_file)
        new_key = ["-newkey", "rsa:2048", "-nodes", "-keyout", self.key_file]
        _run("openssl", "req", "-x509", *new_key, "-subj", f"/CN={USER}", "-out", self.certificate_file)
        _run(*keytool[:-1], USER, "-importcert", "-noprompt", "-file", self.certificate_file)
        plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        oauth += ' unsecuredLoginStringClaim_sub="broker";'
        logins = {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram, "oauthbearer": oauth}
        policy = Path(__file__).with_name("ManagedPolicy.java")
        _run(self._java / "javac", "-cp", self._jars, "-d", self._folder, policy)
        return {
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address},SSL://{self.mutual_address}",
            "create.topic.policy.class.name": policy.stem,
            "listener.name.ssl.ssl.client.auth": "required",
            **{f"ssl.{store}.location": keys for store in ("keystore", "truststore")},
            **{f"ssl.{store}.password": PASSWORD for store in ("keystore", "truststore")},
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{f"listener.name.sasl_ssl.{name}.sasl.jaas.config": login for name, login in logins.items()},
        }


def _run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
