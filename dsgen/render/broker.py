"""The broker's sink, and the files of the message converter and of the protocol's adapter."""

from dsgen.deepstream.vocabulary import SinkType
from dsgen.plan.pipeline import Pipeline
from dsgen.recipe.broker import ADAPTER_NAME, CONVERTER_NAME, Broker
from dsgen.render.groups import KeyGroup, KeyLine, entries, overridden, render_groups

_MINIMAL_SCHEMA = 1
_AMQP_ACCOUNT = "guest"


def broker_sink(broker: Broker) -> list[KeyLine]:
    address = [broker.host, str(broker.port)]
    if broker.protocol == "amqp":  # its password then comes from the adapter's file
        address.append(broker.user or _AMQP_ACCOUNT)
    keys = [
        *entries(enable=1, type=SinkType.BROKER, sync=0, msg_conv_config=CONVERTER_NAME),
        KeyLine("msg-conv-msg2p-new-api", 1, "send objects; deepstream-app makes no events"),
        KeyLine("msg-conv-payload-type", _MINIMAL_SCHEMA, "one message for a frame's objects"),
        KeyLine("new-api", 1, "connect again after the broker has restarted"),
        *entries(
            msg_conv_frame_interval=broker.every,
            msg_broker_proto_lib=broker.library,
            msg_broker_conn_str=";".join(address),
            msg_broker_config=ADAPTER_NAME,
            topic=broker.topic,
        ),
    ]
    return overridden(keys, broker.sink_keys)


def render_broker_files(pipeline: Pipeline, broker: Broker) -> dict[str, str]:
    sensors = [
        KeyGroup(
            f"sensor{number}", entries(enable=1, type="Camera", id=pipeline.source_name(number))
        )
        for number in range(len(pipeline.sources))
    ]
    adapter = KeyGroup("message-broker", overridden(_adapter(broker), broker.adapter_keys, ""))
    return {
        CONVERTER_NAME: render_groups(
            ["The `sensorId` of each source's messages."], sensors, "txt"
        ),
        ADAPTER_NAME: render_groups([f"For the {broker.protocol} adapter."], [adapter], "txt"),
    }


def _adapter(broker: Broker) -> list[KeyLine]:
    user, password = broker.user or None, broker.password or None
    if broker.protocol == "kafka":
        return entries(partition_key="sensorId")
    if broker.protocol == "mqtt":
        return entries(share_connection=0, username=user, password=password)
    address = entries(hostname=broker.host, port=broker.port)
    if broker.protocol == "redis":
        return [*address, *entries(payloadkey="metadata", streamsize=10000, password=password)]
    account = entries(username=user or _AMQP_ACCOUNT, password=password or _AMQP_ACCOUNT)
    return [*address, *account, *entries(exchange="amq.topic", topic=broker.topic)]
