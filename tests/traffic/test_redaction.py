import base64
import json

import pytest

from callsite.core.chat import Reply, Request
from callsite.traffic.cases.redact import Redactor

RANDOM = "q7Zt4Lw9Xc2Vb8Nm5Kd3Hf6Js1Pg0RyUe4Ai9Oo2"
PEM = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{RANDOM}\n{RANDOM[::-1]}\n"
# The text around a value, and the value.
PRIVATE = [
    ("data: write to {}", "ann@corp.test"),
    ("AWS_SECRET_ACCESS_KEY={}", f"{RANDOM[:20]}/{RANDOM[21:]}"),
    ("export DB_PASS={} # prod", "tr0ub4dor"),
    ("STRIPE_KEY={}", "tr0ub4dor"),
    ("**Password:** {}", "tr0ub4dor"),
    ("**Password**: `{}`", "tr0ub4dor"),
    ('password = "{}"', "correct horse battery"),
    ("{{'pwd': '{}'}}", "correct horse battery"),
    ("Use {} now", f"{PEM}-----END RSA PRIVATE KEY-----"),
    ("It starts {}", PEM.strip()),
    ("Authorization: Basic {}", "YW5uOnRyMHViNGRvcg=="),
    ("redis://{}@cache:6379", ":tr0ub4dor"),
    ("postgres://{}@db/shop", "ann:tr0@ub4dor"),
    ("amqp://{}@localhost", "ann:tr0/ub4dor"),
    ("clone with {}.", f"glpat-{RANDOM[:20]}"),
    ("use {}", f"gsk_{RANDOM}"),
    ("mail by {}", f"SG.{RANDOM[:22]}.{RANDOM}abc"),
    ("as {} please", f"ASIA{RANDOM[:16].upper()}"),
    ("cookie {};", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM[::-1]}"),
    ("call 1-{}", "415-555-0100"),
    ("appelez le 0{}", "6 12 34 56 78"),
    ("device {}", "AA-BB-CC-DD-EE-FF"),
    ("device {}", "aabb.ccdd.eeff"),
    ("password: {} thanks", "tr0ub4dor&3xy,zw"),
    ("/login?password={}&next=home", "tr0ub4dor"),
    ("password={},user=ann", "tr0ub4dor"),
    ("PGPASSWORD={} psql", "abc12"),
    ("DB_PW={}", "tr0ub4dor"),
    ('password => "{}"', "correct horse battery"),
    ("https://files.test/a?sv=2&sig={}&se=1", RANDOM),
    ("https://maps.test/a?key={}", RANDOM),
    ("curl -s -u admin:{} localhost", "tr0ub4dor"),
    ("login --password {} --verbose", "tr0ub4dor"),
    ("mysql -u root -p{} shop", "tr0ub4dor"),
    ("<password>{}</password>", "tr0ub4dor"),
    ("Cookie: theme=dark; session={}; lang=en", RANDOM),
    ("/u?email={}", "bob%40corp.test"),
    ("ring (0{}", "20) 7946 0958"),
    ("card {}", "2223 0031 2200 3222"),
]


@pytest.fixture(scope="module")
def redact():
    redactor = Redactor()
    return lambda *messages, **more: redactor(Request(messages=messages, **more), Reply(text="OK"))[0]


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(("around", "value"), PRIVATE)
def test_a_value_is_replaced_whole_in_text_and_in_a_tool_call(redact, around, value):
    text = around.format(value)
    call = {"type": "function", "function": {"name": "note", "arguments": json.dumps({"text": text})}}
    said = redact(user(text)).messages[0]["content"]
    (made,) = redact({"role": "assistant", "tool_calls": [call]}).messages[0]["tool_calls"]
    before, after = around.format("\0").split("\0")
    for each in (said, json.loads(made["function"]["arguments"])["text"]):
        assert (each.startswith(before), each.endswith(after)) == (True, True)
        assert (value[:5] in each, value[-5:] in each) == (False, False)


def test_every_part_is_read_and_an_image_is_left_alone(redact):
    def inline(kind, text):
        return f"data:{kind};base64,{base64.b64encode(text.encode()).decode()}"

    mail = "ann@corp.example"
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,AKIA{'A' * 16}"}}
    file = {"type": "file", "file": {"file_data": inline("text/csv", f"to,{mail}")}}
    request = redact(user([{"type": "text", "text": mail}, image, file]), json_schema={"enum": [mail]})
    text, same, attached = request.messages[0]["content"]
    assert (same, attached["file"]["file_data"]) == (image, inline("text/csv", f"to,{text['text']}"))
    assert request.json_schema == {"enum": [text["text"]]} != {"enum": [mail]}


@pytest.mark.parametrize(
    "text",
    [
        "First pass: summarise it. max_tokens: 100000, sort_key: created_at",
        "See http://localhost:8080/users/@me on 2026-01-12 at 10:30:15, APACHECONFIG",
        "mkdir -p build, then sort -u list:items, version 2024.0101.1200.5",
        "Give --token TOKEN or --password with db_pass=None",
        '{"password": {"type": "string"}} and sk-learn-compatible-estimators',
    ],
)
def test_plain_text_stays(redact, text):
    assert redact(user(text)).messages == [user(text)]
