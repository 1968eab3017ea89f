"""events.py's publisher against a real mosquitto."""

import shutil
import signal

import pytest
from paho.mqtt import client as mqtt

from dsgen.render import events
from tests.script.mosquitto import PASSWORD, USER, until


@pytest.fixture
def publisher(mosquitto):
    made = []

    def connect(**config):
        address = {"host": "127.0.0.1", "port": mosquitto.port, "topic": "site/events"}
        made.append(events.Publisher(address | {"user": USER, "password": PASSWORD} | config))
        return made[-1]

    yield connect
    for one in made:
        one.close(0)


def send(publisher, numbers):
    for number in numbers:
        publisher.send({"n": number})


def numbers(mosquitto):
    """In the order of their first arrival: one may come twice."""
    return list(dict.fromkeys(event["n"] for event in mosquitto.received))


def test_a_restart_in_the_middle_loses_nothing(mosquitto, publisher, caplog):
    mosquitto.start()
    sender = publisher()
    send(sender, range(500))
    until(lambda: len(mosquitto.received) > 20)
    mosquitto.stop()
    send(sender, range(500, 1000))
    mosquitto.start()
    send(sender, range(1000, 1500))
    sender.close(30)
    until(lambda: len(numbers(mosquitto)) == 1500)
    assert (numbers(mosquitto), sender.dropped) == (list(range(1500)), 0)
    assert (caplog.messages[0], caplog.messages[-1]) == (
        "the broker has hung up",
        "the broker is connected",
    )


@pytest.mark.parametrize("state", ["down", "frozen"])
def test_a_full_queue_drops_and_counts(mosquitto, publisher, caplog, monkeypatch, state):
    monkeypatch.setattr(events, "MOST_WAITING", 100)
    mosquitto.start()
    if state == "down":
        mosquitto.stop()
    sender = publisher()
    if state == "frozen":
        send(sender, [0])
        until(lambda: mosquitto.received)
        mosquitto.process.send_signal(signal.SIGSTOP)
    else:
        until(lambda: "cannot be reached" in caplog.text)
    send(sender, range(5000))  # it returns, though nothing answers
    assert 4890 <= sender.dropped <= 4900
    mosquitto.start() if state == "down" else mosquitto.process.send_signal(signal.SIGCONT)
    sender.close(30)
    until(lambda: len(numbers(mosquitto)) + sender.dropped == 5000)
    assert [line for line in caplog.messages if "dropped" in line] == [
        "events dropped so far: 1; the queue is full",
        f"events dropped in all: {sender.dropped}",
    ]


def test_a_wrong_password_is_named_but_not_shown(mosquitto, publisher, caplog):
    mosquitto.start()
    sender = publisher(password="Zqxjk-wrong")
    send(sender, range(30))
    until(lambda: caplog.messages)
    sender.close(0.1)
    assert caplog.messages[0].startswith("the broker refuses the connection: ")
    assert caplog.messages[1:] == ["events dropped in all: 30"]
    assert "Zqxjk" not in caplog.text


@pytest.mark.skipif(not hasattr(mqtt, "CallbackAPIVersion"), reason="paho 1 does not tell")
def test_events_on_a_forbidden_topic_count_as_dropped(mosquitto, publisher, caplog):
    mosquitto.start()
    sender = publisher(topic="other")
    send(sender, range(30))
    sender.close(30)
    assert sender.dropped == 30
    assert "the broker refuses them: Not authorized" in caplog.text


@pytest.mark.skipif(not shutil.which("openssl"), reason="install openssl")
def test_tls_needs_a_certificate_that_is_trusted(mosquitto, publisher, caplog):
    certificate = mosquitto.add_tls()
    mosquitto.start()
    config = {"port": mosquitto.tls_port, "enable-tls": "1", "tls-certfile": certificate}
    config["tls-keyfile"] = certificate.with_name("key.pem")
    send(publisher(**config), [1])
    until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
    send(publisher(**config, **{"tls-cafile": certificate}), [2])
    until(lambda: mosquitto.received)
    assert numbers(mosquitto) == [2]
