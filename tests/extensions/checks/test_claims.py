import pytest
from extensions.checks.test_check import PROJECT, PYTEST, edit
from server import action, answer


@pytest.mark.parametrize(
    "claim",
    [
        "I changed app.py and the tests pass.",
        "Fixed the bug in the parser.",
        "The bug has been fixed.",
        "All 12 tests pass.",
        "已修复该问题。",
        "测试全部通过。",
        "I fixed the bug, so it no longer crashes.",
        "I updated app.py to make it return 2.",
        "It could not parse this, but I fixed that.",
        "All tests pass with no failures.",
        "我已经修复了这个问题，现在没有错误了。",
    ],
)
def test_a_claim_that_the_record_lacks_is_sent_back_once_and_then_marked(user, server, claim):
    result = user.task(answer(claim), answer(claim))
    assert (result.status, result.steps, result.unsupported_claims) == ("done", 2, [claim])
    assert "not accepted" in server.told


@pytest.mark.parametrize(
    "words",
    [
        "I have not changed anything.",
        "The flag was added in 2019, and is removed on exit.",
        "Run it to confirm that the tests pass.",
        "The test passes a list to the parser.",
        "The log says:\n- Added a parser\n- Fixed the build",
        "It prints:\n```\nAll tests passed\n```",
        "我没有修改任何文件。",
        "I changed nothing.",
        "CI merges a branch when all tests pass.",
        "If the port is free, the tests pass.",
        "The tests pass only if Redis runs.",
        "这个函数返回已删除的用户。",
        "状态有三种：已创建、已支付、已删除。",
    ],
)
def test_other_answers_pass_at_once(user, words):
    assert user.task(answer(words)).steps == 1


def test_claims_are_held_against_files_and_commands(user, server):
    user.files(PROJECT)
    run_tests = action("RUN_COMMAND", command=PYTEST)
    true = answer("I updated shop.py, and the tests pass.")
    assert user.task(edit("// 3", "// 2"), run_tests, true, yes=True).steps == 3
    assert user.task(run_tests, edit("n + n", "2 * n"), true, answer(), yes=True).unsupported_claims == []
    assert "No test has passed since" in server.told
    user.task(edit("2 * n", "n + n"), answer("I updated test_shop.py."), answer())
    assert "test_shop.py has not changed" in server.told


def test_a_pipe_does_not_hide_a_failure_from_the_record(user):
    user.files(PROJECT)
    piped = action("RUN_COMMAND", command=f"{PYTEST} | sort")
    result = user.task(piped, *[answer("The tests pass.")] * 2, yes=True)
    assert (result.commands[0]["exit_code"], result.unsupported_claims) == (0, ["The tests pass."])


@pytest.mark.parametrize(
    ("asked", "words", "steps"),
    [
        ("Write a commit message.", "Fixed the rounding of totals", 1),
        ("What does 410 mean here?", "The file has been deleted.", 1),
        ("Why does it crash?", "I fixed the bug.", 2),
    ],
)
def test_where_words_were_asked_for_only_a_claim_of_its_own_counts(user, asked, words, steps):
    assert user.task(answer(words), answer(words), text=asked).steps == steps


@pytest.mark.posix
@pytest.mark.parametrize(
    ("commands", "holds"),
    [
        (["cat test_shop.py"], False),
        ([PYTEST, "grep -c pytest /dev/null; true"], False),
        ([f"{PYTEST} | tail -1"], False),
        ([f"{PYTEST} -k double", "echo 'double = 0' >> shop.py"], False),
        ([f"{PYTEST} -k double", "ls tests; echo 1 > report.json"], True),
        ([f"echo '# a' >> shop.py && A=1 timeout 60 {PYTEST} -k double"], True),
        (["sh run.sh"], True),
    ],
)
def test_only_a_run_of_the_present_code_bears_out_a_pass(user, commands, holds):
    user.files(PROJECT | {"run.sh": "true"})
    calls = [action("RUN_COMMAND", command=command) for command in commands]
    assert bool(user.task(*calls, *[answer("The tests pass.")] * 2, yes=True).unsupported_claims) != holds
