import json

import pytest

from tokequiv.inputs.conversations import basic_conversations, conversations
from tokequiv.inputs.sampling import sample


def features(conversation):
    messages = conversation["messages"]
    yield f"prompt {conversation['add_generation_prompt']}"
    yield f"starts with {messages[0]['role']}"
    yield f"ends with {messages[-1]['role']}"
    if sum(message["role"] == "user" for message in messages) > 2:
        yield "several turns"
    if not json.dumps(conversation["tools"], ensure_ascii=False).isascii():
        yield "non-ASCII tool"
    for message in messages:
        role, content = message["role"], message["content"]
        if calls := message.get("tool_calls"):
            yield f"{len(calls)} calls"
        elif not content:
            yield f"empty {role}"
        if content != content.strip():
            yield f"padded {role}"
        if not content.isascii():
            yield f"non-ASCII {role}"


EXPECTED = {
    *("prompt True", "prompt False", "starts with system", "starts with user", "several turns"),
    *("ends with user", "ends with assistant", "ends with tool", "1 calls", "2 calls"),
    *(f"{k} {r}" for k in ("empty", "padded", "non-ASCII") for r in ("system", "user", "assistant", "tool")),
}


@pytest.fixture(params=["basic", "generated"])
def examples(request):
    return basic_conversations() if request.param == "basic" else sample(conversations(), 100, seed=0)


def test_every_feature_is_covered(examples):
    assert EXPECTED - {feature for example in examples for feature in features(example)} == set()


def test_conversations_are_json_and_results_answer_calls_of_offered_tools(examples):
    assert json.loads(json.dumps(examples)) == examples
    for example in examples:
        offered, called = {tool["function"]["name"] for tool in example["tools"] or ()}, {}
        for message in example["messages"]:
            called |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls", ())}
            if message["role"] == "tool":
                assert called[message["tool_call_id"]] == message["name"]
        assert set(called.values()) <= offered


def test_changing_a_conversation_changes_no_other():
    before = json.dumps(basic_conversations())
    basic_conversations()[-1]["tools"][0].clear()
    assert json.dumps(basic_conversations()) == before
