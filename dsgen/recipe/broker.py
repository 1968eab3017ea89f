"""The message broker to which the application sends its objects. No message quotes its URL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.errors import DsgenError
from dsgen.recipe.fill_secrets import VARIABLE
from dsgen.recipe.secrets import Secrets, mark

ADAPTER_NAME, CONVERTER_NAME = "config_broker.txt", "config_messages.txt"
_LONGEST_FIELD = 250  # the adapters copy into buffers of 255
_ONLY_FOR_FRAMES = ("every", "sink", "loop-timeout", "set-threaded", "share-connection")
_URL = re.compile(
    r"(?P<protocol>[a-z0-9+]+)://(?:(?P<user>[^:/]*)(?::(?P<password>[^/]*))?@)?"
    r"(?P<host>[a-z0-9._-]+)(?::(?P<port>[0-9]{1,5}))?(?:/(?P<topic>[^@]*))?",
    re.IGNORECASE,
)


class Protocol(NamedTuple):
    port: int
    keys: str
    """Of the adapter's file, but for those that the URL gives."""


PROTOCOLS = {
    "kafka": Protocol(9092, "proto-cfg producer-proto-cfg partition-key share-connection"),
    "mqtt": Protocol(
        1883,
        """client-id keep-alive loop-timeout set-threaded share-connection enable-tls tls-cafile
        tls-capath tls-certfile tls-keyfile""",
    ),
    "amqp": Protocol(5672, "exchange amqp-framesize amqp-heartbeat share-connection"),
    "redis": Protocol(6379, "streamsize payloadkey flush-timeout share-connection"),
}


@dataclass(frozen=True, kw_only=True)
class Broker:
    protocol: str
    host: str
    port: int
    topic: str
    user: str = ""
    password: str = field(default="", repr=False)
    every: int = 1
    """One frame in so many is sent."""
    adapter_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    sink_keys: Mapping[str, str] = field(default_factory=dict)

    @property
    def library(self) -> str:
        return f"{INSTALL_LINK}/lib/libnvds_{self.protocol}_proto.so"

    @property
    def has_tls(self) -> bool:
        is_kafkas = "security.protocol=sasl_ssl" in self.adapter_keys.get("proto-cfg", "")
        return is_kafkas or self.adapter_keys.get("enable-tls") == "1"


def with_account(url: str, secrets: Secrets) -> Broker:
    """The user and the password are marks, which are filled into a private file."""
    url = secrets.lifted(url.strip(), "broker")
    broker = broker_of(secrets.expanded(url))
    if not VARIABLE.search(url):
        return broker
    has_plain_user = f"://{quote(broker.user)}:" in url
    user = broker.user if has_plain_user else broker.user and mark("user", url)
    return replace(broker, user=user, password=broker.password and mark("password", url))


def check_sender(broker: Broker, keys: Sequence[str], events: bool) -> None:
    """With events the script sends, and deepstream-app does not. `broker` is the URL's alone."""
    if events and broker.protocol != "mqtt":
        raise DsgenError("events go only by MQTT", "use mqtt://, or no [broker] to print them")
    if events and (unread := [f"`{key}`" for key in keys if key in _ONLY_FOR_FRAMES]):
        raise DsgenError(f"events make no use of {', '.join(unread)}", "remove that from [broker]")
    if broker.has_tls and not events:
        raise DsgenError("mqtts:// is for events", "write mqtt://; TLS is set in [[adapter]]")


def kafka_keys(broker: Broker, given: Mapping[str, str]) -> dict[str, str]:
    """The user's settings with the login, over TLS unless they ask for clear text."""
    login = {"security.protocol": "ssl", "sasl.mechanisms": "PLAIN"}
    login |= {"sasl.username": broker.user, "sasl.password": broker.password}
    keys = {}
    for key in ("proto-cfg", "producer-proto-cfg"):
        items = (item.partition("=") for item in given.get(key, "").split(";") if item.strip())
        settings = {name.strip(): value.strip() for name, _, value in items}
        if broker.user and key == "proto-cfg":
            mechanism = settings.pop("sasl.mechanism", "PLAIN")  # librdkafka's other name
            settings = login | {"sasl.mechanisms": mechanism} | settings
        if broker.user and (protocol := settings.get("security.protocol")):
            # Without SASL, librdkafka would leave the account out.
            settings["security.protocol"] = "sasl_" + protocol.lower().removeprefix("sasl_")
        if settings:  # the adapter wants quotes, which a recipe takes off
            keys[key] = '"' + ";".join(map("=".join, settings.items())) + '"'
    return keys


def broker_of(url: str) -> Broker:
    found = _URL.fullmatch(url.strip())
    if not found:
        raise DsgenError(
            "this is not a URL such as mqtt://user:password@host:1883/topic",
            "name one host; in a password write `/` as %2F, and in a topic `@` as %40",
        )
    has_tls = found["protocol"].lower() == "mqtts"
    protocol = "mqtt" if has_tls else found["protocol"].lower()
    if protocol not in PROTOCOLS:
        help = "start it with kafka://, mqtt://, amqp:// or redis://; TLS is set in [[adapter]]"
        raise DsgenError("DeepStream has no adapter for this protocol", help)
    user, password, topic = (unquote(found[part] or "") for part in ("user", "password", "topic"))
    broker = Broker(
        protocol=protocol,
        host=found["host"],
        port=int(found["port"] or (8883 if has_tls else PROTOCOLS[protocol].port)),
        topic=topic.rstrip("/"),
        user=user,
        password=password,
        adapter_keys={"enable-tls": "1"} if has_tls else {},
    )
    _check_parts(broker)
    return broker


def _check_parts(broker: Broker) -> None:
    if not broker.topic:
        raise DsgenError("the URL names no topic", "add it as the path, as in ...:1883/cameras")
    if not 0 < broker.port < 1 << 16:
        raise DsgenError(f"there is no port {broker.port}", "give one from 1 to 65535")
    for part in (broker.host, broker.topic, broker.user, broker.password):
        if not part.isprintable() or part != part.strip() or len(part.encode()) > _LONGEST_FIELD:
            cause = "a part of the URL is unprintable, too long, or starts or ends with a blank"
            raise DsgenError(cause, f"keep each to {_LONGEST_FIELD} printable bytes")
    refused = {"kafka": r"[^A-Za-z0-9._-]", "mqtt": r"[+#]"}.get(broker.protocol)
    if refused and (bad := re.search(refused, broker.topic)):
        raise DsgenError(f"{broker.protocol} takes no `{bad[0]}` in a topic", "name another")
    in_a_list = {"kafka": broker.user + broker.password, "amqp": broker.user}
    if re.search('[;"]', in_a_list.get(broker.protocol, "")):
        cause = (
            f"DeepStream's {broker.protocol} adapter splits a user or a password at `;` and `\"`"
        )
        raise DsgenError(cause, "use another account")
    if broker.protocol == "redis" and broker.user not in ("", "default"):
        raise DsgenError("DeepStream's Redis adapter takes no user", "write redis://:password@...")
    if broker.protocol == "redis" and re.search("[ %]", broker.password):
        cause = "DeepStream's Redis adapter sends the password as a format string, "
        raise DsgenError(cause + "so one with a blank or `%` cannot work", "use another password")
    if broker.protocol in ("kafka", "amqp") and bool(broker.user) != bool(broker.password):
        raise DsgenError(f"{broker.protocol} needs a user and a password, or neither", "give both")
