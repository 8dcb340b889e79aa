"""`everypath run` on real Codex, with pipes for its input and output."""

import signal
import subprocess

import pytest
from checking_rig import COMMAND, objects, refusal, until
from codex_rig import CODEX, FINISH_GOAL, Sleeper
from command_rig import finished, started

from everypath.testing import ScriptedModel, call, fail, hang, patch, say, shell, together

RUN = ["run", "--codex", CODEX]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(model, *arguments, **options):
    return finished([*RUN, *arguments], model.env, **options)


def test_the_answer_is_the_output_and_the_work_is_beside_it(tmp_path):
    (tmp_path / "project").mkdir()
    work = together(say("Looking", phase="commentary"), shell(r"seq 30; printf '\033[31mred\033[0m\n'; exit 3"))
    with ScriptedModel(work, patch({"new.txt": "one\ntwo\n"}), say("All done")) as model:
        done = run(model, "Work", "--cwd", "project", "--access", "workspace")
    assert (done.returncode, done.stdout) == (0, "All done\n")
    assert (tmp_path / "project/new.txt").read_text() == "one\ntwo\n"
    for shown in (
        "Looking\n$ ",
        "(19 earlier lines)\n  20\n",
        "  red\n  exit code 3\n",
        "new.txt\n  +one\n  +two\n  applied",
    ):
        assert shown in done.stderr


def test_without_a_terminal_nothing_is_approved_or_written(tmp_path):
    script = shell("touch a", escalate=True), shell("touch b"), patch({"c": "text"}), say("No luck")
    with ScriptedModel(*script) as model:
        done = run(model, "Work", input=b"y\ny\ny\n")
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert done.stderr.count("since there is no terminal to ask on") == 2
    assert done.stderr.count("  +text\n") == 1


def test_json_has_the_events_and_the_result_and_the_thread_goes_on():
    text = "caf\u00e9 \x1b[2J\x9b\u2028\r\nend"
    with ScriptedModel(shell("true", escalate=True), say(text), say("Again")) as model:
        done = run(model, "-", "--json", input="\ufeffone\r\ntwo \u00e9".encode())
        *events, result = objects(done.stdout)
        assert done.stdout.isascii() and "\x1b" not in done.stdout
        assert "".join(event["text"] for event in events if event["type"] == "TextDelta") == text
        (card,) = [event["card"] for event in events if event["type"] == "CardOpened"]
        assert card["request"]["type"] == "CommandApproval"
        assert (done.returncode, result["outcome"], result["text"], result["error"]) == (0, "completed", text, None)
        assert run(model, "three", "--thread", result["thread"]).stdout == "Again\n"
        assert model.requests[-1].user_texts == ["one\ntwo \u00e9", "three"]


def test_text_that_the_output_cannot_encode_is_spelt_out():
    with ScriptedModel(say("caf\u00e9")) as model:
        done = finished([*RUN, "Hi"], model.env | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout) == (0, "caf\\xe9\n")


def test_a_failure_is_exit_1_with_its_cause():
    with ScriptedModel(default=fail("Out of \x1b[2Jideas")) as model:
        plain, as_json = run(model, "Try"), run(model, "Try", "--json")
        unknown = run(model, "Try", "--thread", "00000000-0000-0000-0000-000000000001")
    assert (plain.returncode, as_json.returncode, unknown.returncode) == (1, 1, 1)
    assert "everypath: Out of \\x1b[2Jideas\n" in plain.stderr
    assert objects(as_json.stdout)[-1].items() >= {"outcome": "failed", "error": "Out of \x1b[2Jideas"}.items()
    assert "no rollout found" in unknown.stderr


def test_a_goal_is_one_run_that_succeeds_only_if_the_goal_is_complete():
    with ScriptedModel(say("Step"), FINISH_GOAL, say("Reached"), default=hang()) as model:
        done = run(model, "Get there", "--goal")
        assert (done.returncode, done.stdout) == (0, "Step\nReached\n")
        assert "goal active: Get there" in done.stderr and "goal complete: Get there" in done.stderr
        space = "goals" if any(tool.get("name") == "goals" for tool in model.requests[0].body["tools"]) else None
        model.add(call("update_goal", {"status": "blocked"}, namespace=space), say("Stuck"))
        done = run(model, "Get there", "--goal", "--json")
        assert (done.returncode, objects(done.stdout)[-1]["goal"]["status"]) == (1, "blocked")


@pytest.mark.parametrize(
    ("arguments", "input", "cause"),
    [
        (["Hi", "--codex", "./absent"], b"", "'./absent' does not exist"),
        (["Hi", "--cwd", "absent"], b"", "--cwd 'absent' is not a directory"),
        (["Hi", "--cwd", ""], b"", "--cwd '' is not a directory"),
        (["Hi", "--thread", ""], b"", "a thread's id is some text"),
        ([" "], b"", "the prompt is empty"),
        (["-"], b"\xef\xbb\xbf\r\n", "the prompt is empty"),
        (["-"], b"\xff\xfe", "cannot be read from standard input"),
        pytest.param(["-"], b"x" * (2 << 20), "limit of 1,048,576 characters", id="long"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(arguments, input, cause):
    with ScriptedModel() as model:
        assert cause in refusal(run(model, *arguments, input=input))


def test_json_ends_with_the_result_even_if_nothing_could_start(tmp_path):
    (tmp_path / "broken").write_bytes(b"\0")
    (tmp_path / "broken").chmod(0o755)
    with ScriptedModel() as model:
        for codex, cause in ("./absent", "does not exist"), ("./broken", "cannot be started"):
            done = run(model, "Hi", "--json", "--codex", codex)
            (result,) = objects(done.stdout)
            assert (done.returncode, result["outcome"], result["text"], result["thread"]) == (2, "failed", "", None)
            assert cause in result["error"]
        assert "cannot be started" in refusal(run(model, "Hi", "--codex", "./broken"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_run_and_its_command(number):
    sleeper = Sleeper()
    command = [*COMMAND, *RUN, "Sleep", "--json", "--access", "unrestricted"]
    with ScriptedModel(sleeper.command()) as model, started(command, model.env) as process:
        until(sleeper.runs)
        process.send_signal(number)
        result = objects(process.communicate()[0])[-1]
    assert (process.returncode, result["outcome"], result["confirmed"]) == (130, "cancelled", True)
    assert not sleeper.runs()


def test_a_reader_that_leaves_stops_even_a_silent_run():
    with ScriptedModel(hang("Working")) as model, started([*COMMAND, *RUN, "Hi"], model.env) as process:
        assert process.stdout.read(7) == b"Working"
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_a_reader_that_never_reads_does_not_hold_up_a_stop():
    with ScriptedModel(hang("x" * 500_000)) as model, started([*COMMAND, *RUN, "Hi"], model.env) as process:
        assert process.stdout.read(1) == b"x"
        process.terminate()
    assert process.returncode == 130


def test_output_that_cannot_be_written_stops_the_run_and_says_why():
    with ScriptedModel(hang()) as model, open("/dev/full", "w") as full:
        done = run(model, "Hi", stdout=full)
    assert done.returncode == 1
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr


def test_under_nohup_a_hang_up_is_ignored(tmp_path):
    script = shell("touch began; while [ ! -e go ]; do sleep 0.02; done"), say("Still here")
    command = ["nohup", *COMMAND, *RUN, "Hi", "--access", "unrestricted"]
    with ScriptedModel(*script) as model, started(command, model.env, stderr=subprocess.DEVNULL) as process:
        until((tmp_path / "began").exists)
        process.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
        assert process.stdout.read() == b"Still here\n"
    assert process.returncode == 0
