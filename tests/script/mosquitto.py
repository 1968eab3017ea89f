"""A real mosquitto with one account, and a subscriber whose session outlives a restart."""

import getpass
import json
import socket
import subprocess
import time

from paho.mqtt import client as mqtt

USER, PASSWORD = "site", "Zqxjk\\\\7 @'%41/é"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)


class Mosquitto:
    def __init__(self, program, folder):
        self.program, self.folder, self.process, self.subscriber = program, folder, None, None
        self.port, self.tls_port = _free_ports()
        self.received = []
        folder.mkdir()
        account = ["mosquitto_passwd", "-c", "-b", folder / "accounts", USER, PASSWORD]
        subprocess.run(account, check=True)
        (folder / "rights").write_text(f"user {USER}\ntopic readwrite site/#\n")
        self.config = [
            f"user {getpass.getuser()}",
            "password_file accounts",
            "acl_file rights",
            "allow_anonymous false",
            "persistence true",
            "max_queued_messages 100000",
            f"listener {self.port} 127.0.0.1",
        ]

    def add_tls(self):
        """Returns the certificate, which is also the one that a client must show."""
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
        command += (
            "-keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        self.config += [f"listener {self.tls_port} 127.0.0.1", "require_certificate true"]
        self.config += ["cafile cert.pem", "certfile cert.pem", "keyfile key.pem"]
        return self.folder / "cert.pem"

    def start(self):
        (self.folder / "conf").write_text("\n".join([*self.config, ""]))
        log = self.folder / "log"
        with log.open("w") as file:
            command = [self.program, "-c", "conf"]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=file)
        until(lambda: " running" in log.read_text())
        if not self.subscriber:
            self._subscribe()

    def _subscribe(self):
        modern = [mqtt.CallbackAPIVersion.VERSION2] if hasattr(mqtt, "CallbackAPIVersion") else []
        self.subscriber = client = mqtt.Client(*modern, client_id="test", clean_session=False)
        granted = []
        client.username_pw_set(USER, PASSWORD)
        client.on_subscribe = lambda *_: granted.append(True)
        client.on_message = lambda _, __, sent: self.received.append(json.loads(sent.payload))
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("site/events", qos=1)
        client.loop_start()
        until(lambda: granted)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        if self.process:
            self.subscriber.disconnect()
            self.process.kill()
            self.process.wait()


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]
