"""Recordings of released Codex 0.173.0 with a scripted model, as they are and with faults put in."""

import json
from pathlib import Path

import pytest
from checking_rig import everypath, objects
from codex_rig import real_blocking

from everypath.runtime.formats import FormatError
from everypath.testing import conform_recording, hang, say, shell
from everypath.testing.recordings import traffic

RECORDINGS = Path(__file__).parent.parent / "recordings"
UNCOVERED = "queue_interrupt"
CONFORMING = sorted({path.stem for path in RECORDINGS.glob("*.jsonl")} - {UNCOVERED})


def recorded(name):
    return (RECORDINGS / f"{name}.jsonl").read_text().splitlines()


def last(lines, text):
    return max(at for at, line in enumerate(lines) if text in line)


def outcome(lines):
    found = conform_recording(lines)
    return found.verdict, found.line


def other_turn(line):
    return line.replace(json.loads(line)["msg"]["params"]["turn"]["id"], "another turn")


@pytest.mark.parametrize("name", CONFORMING)
def test_what_codex_did_conforms(name):
    found = conform_recording(RECORDINGS / f"{name}.jsonl")
    assert found and found.events >= 10, found


@pytest.mark.parametrize("name", CONFORMING)
def test_a_second_response_a_second_turn_and_a_completion_without_a_start_violate(name):
    lines = recorded(name)
    response, start = last(lines, '"result"'), last(lines, '"turn/started"')
    completion = other_turn(lines[start]).replace("turn/started", "turn/completed").replace("inProgress", "completed")
    for after, line in (response, lines[response]), (start, other_turn(lines[start])), (start, completion):
        assert outcome([*lines[: after + 1], line, *lines[after + 1 :]]) == ("violates", after + 2)
    assert outcome([*lines, completion]) == ("violates", len(lines) + 1)


@pytest.mark.parametrize(
    ("name", "marker", "old", "new"),
    [
        ("plain", '"turn/completed"', '"status":"completed"', '"status":"interrupted"'),
        ("plain", '"clientId":"m1"', '"m1"', '"never sent"'),
        ("plain", '"turn/completed"', '"status":"completed"', '"status":"new in this release"'),
        ("plain", '"turn/completed"', '"turn":', '"renamed":'),
        ("plain", "item/agentMessage/delta", '"delta":', '"renamed":'),
        ("goal_chain", '"data":[', '"status":"completed"', '"status":"failed"'),
        ("goal_chain", '"result":{"goal"', '"complete"', '"active"'),
        ("approval_interrupt", '"data":[', '"clientId":"m1"', '"clientId":null'),
        ("approval_interrupt", "serverRequest/resolved", '"requestId":0', '"requestId":7'),
        ("approval_interrupt", '"result":{}', '"result":{}', '"error":{"code":-32001,"message":"overloaded"}'),
        ("approval_interrupt", '"result":{"turn"', '"result":{"turn"', '"result":{"renamed"'),
    ],
)
def test_a_changed_codex_violates_at_that_line(name, marker, old, new):
    lines = recorded(name)
    at = last(lines, marker)
    assert old in lines[at]
    lines[at] = lines[at].replace(old, new)
    assert outcome(lines) == ("violates", at + 1)


def test_a_lost_completion_is_a_fault_that_is_off():
    lines = recorded("goal_chain")
    del lines[last(lines, '"turn/completed"')]
    assert outcome(lines)[0] == "violates"


def test_other_traffic_is_skipped_and_other_moves_on_a_thread_are_uncovered():
    lines = recorded("plain")
    thread = json.loads(lines[-1])["msg"]["params"]["threadId"]

    def asking(method, **params):
        rows = [("out", {"id": "x", "method": method, "params": params}), ("in", {"id": "x", "result": {}})]
        rows.append(("in", {"method": "new/notification", "params": {"threadId": thread}}))
        return [json.dumps({"t": 0, "dir": way, "msg": message}) for way, message in rows]

    assert conform_recording(lines + asking("model/list")) == conform_recording(lines)
    assert outcome(lines + asking("thread/teleport", threadId=thread)) == ("uncovered", len(lines) + 1)
    assert outcome(asking("model/list")) == ("uncovered", None)
    assert outcome(recorded(UNCOVERED)) == ("uncovered", 17)
    assert outcome([*recorded(UNCOVERED), *lines, lines[-1]])[0] == "violates"


def test_a_long_recording_stays_among_a_few_states_and_threads(monkeypatch):
    monkeypatch.setattr(traffic, "THREADS_KEPT", 2)
    lines = [line for line in recorded("unload_delay0") if '"proc"' not in line]
    opening, asking, end = (last(lines, f'"{method}"') for method in ("thread/start", "turn/start", "turn/completed"))
    params, reader, sizes = json.loads(lines[end])["msg"]["params"], traffic._Traffic(), []

    def give(part, thread, turn):
        for line in part:
            line = line.replace(params["threadId"], f"thread {thread}").replace(params["turn"]["id"], f"turn {turn}")
            reader.take(traffic._decode_row(line.replace('"m1"', f'"message {turn}"')), 1)

    give(lines[:opening], 0, 0)
    for thread in range(6):
        give(lines[opening:asking], thread, 0)
        for turn in range(10 * (thread + 1)):
            give(lines[asking : end + 1], thread, turn)
        give(lines[end + 1 :], thread, 0)
        sizes.append((len(reader._threads), len(reader._follower._answers)))
    assert sizes[-1] == sizes[2]


def test_a_recording_as_windows_saves_it_reads_the_same_and_a_broken_one_is_named(tmp_path):
    clean, path = (RECORDINGS / "plain.jsonl").read_bytes(), tmp_path / "copy.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n"))
    assert conform_recording(path) == conform_recording(RECORDINGS / "plain.jsonl")
    for data, error in [
        (clean[:-40], "line 23 is cut off"),
        (b'{"some": "JSON"}\n', "line 1 cannot be read: it is no line of a recording"),
        (clean.replace(b"{", b'{"version":2,', 1), "it has version 2"),
    ]:
        path.write_bytes(data)
        with pytest.raises(FormatError, match=error):
            conform_recording(path)


def test_the_command_gives_a_line_for_each_file():
    done = everypath("conform", "plain.jsonl", f"{UNCOVERED}.jsonl", "--json", cwd=RECORDINGS)
    verdicts = [(line["file"], line["verdict"], line["line"]) for line in objects(done.stdout)]
    assert verdicts == [("plain.jsonl", "conforms", None), (f"{UNCOVERED}.jsonl", "uncovered", 17)]
    assert done.returncode == 3


def test_what_the_client_records_of_the_installed_codex_conforms(tmp_path):
    replies = shell("true", escalate=True), say("Refused"), hang()
    with real_blocking(*replies, record=tmp_path / "wire.jsonl") as (codex, model):
        thread = codex.thread(cwd=tmp_path)
        assert thread.run("Ask").result().text == "Refused"
        run = thread.run("Hang")
        model.wait_for_request(3)
        run.stop()
    found = conform_recording(tmp_path / "wire.jsonl")
    assert found and found.events > 30, found
