import pytest
from server import action, answer

from agent_cli import Agent

FACTS = ["部署脚本在 ops/ship.sh", "Deploy with ops/release.sh", "Indent with tabs", "The database is PostgreSQL 16"]


def remember(user, *facts):
    user.task("".join(action("REMEMBER", text=fact) for fact in facts))


def test_a_fact_is_used_in_the_next_conversation_and_unrelated_ones_are_not(user, server):
    remember(user, *FACTS, "indent with  tabs.")
    assert user.notices[0] == f"Remembered: {FACTS[0]}"
    user.task(text="怎么部署")
    assert [fact in server.told for fact in FACTS] == [True, False, False, False]
    assert server.requests[-1]["messages"][0] == server.requests[0]["messages"][0]
    assert len(user.cli("memory").stdout.splitlines()) == len(FACTS)


def test_memory_is_searched_and_forgotten(user):
    user.configure('embeddings.model = "off"')
    remember(user, *FACTS)
    number, *words = user.cli("memory", "search", 'tabs" OR NEAR(').stdout.split()
    assert " ".join(words) == FACTS[2]
    assert [user.cli("memory", "forget", number).returncode for _ in range(2)] == [0, 2]
    assert "tabs" not in user.call("RECALL", query="tabs").output


def test_a_fact_stays_in_its_workspace_unless_the_user_agrees(user, server, tmp_path):
    remember(user, "Indent with tabs")
    everywhere = action("REMEMBER", text="Indent Makefiles too", everywhere=True)
    assert user.task(everywhere).status == "denied"
    user.task(everywhere, approve=lambda question: True)
    with Agent(tmp_path / "elsewhere", model="scripted", base_url=server.url, embeddings={"model": "off"}) as other:
        other.run("How to indent?")
    assert "Makefiles" in server.told
    assert "tabs" not in server.told


def test_recall_finds_earlier_tasks(user):
    user.task(action("CREATE_FILE", path="invoice.py"), answer("Added it."), text="Write the billing module")
    assert all(
        part in user.call("RECALL", query="billing").output for part in ("billing module", "Added it.", "invoice.py")
    )


def test_two_processes_write_at_once(user, server):
    def reply(body):
        name = body["messages"][1]["content"][-1]
        return (
            answer()
            if len(body["messages"]) > 2
            else "".join(action("REMEMBER", text=f"{name} {n}") for n in range(20))
        )

    user.configure('embeddings.model = "off"')
    server.otherwise = reply
    assert [process.wait() for process in [user.start("run", name) for name in "xy"]] == [0, 0]
    assert len(user.cli("memory").stdout.splitlines()) == 40


def test_a_damaged_memory_does_not_stop_a_task(user):
    user.configure("")
    (user.own / "memory.db").write_text("garbage" * 99)
    assert user.task().status == "done"
    assert "memory.db" in user.notices[0]


def test_an_embeddings_endpoint_is_used_and_a_new_model_loses_nothing(user, server):
    pytest.importorskip("sqlite_vec")
    embedded = []
    server.embed = lambda text: embedded.append(text) or ([1, 0] if "ship" in text or "Deploy" in text else [0, 1])
    user.task(embeddings={"model": "a", "base_url": server.url})
    assert not embedded
    remember(user, *FACTS[1:])
    for model in "ab":
        user.task(text="How do we ship?", embeddings={"model": model, "base_url": server.url})
        assert [fact in server.told for fact in FACTS[1:]] == [True, False, False]
    assert embedded.count(FACTS[1]) == 2


@pytest.mark.download
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("How do we ship?", [FACTS[1]]),
        ("怎么发布新版本", [FACTS[1]]),
        ("Fix the typo in README", []),
        ("写一个快速排序", []),
    ],
)
def test_real_models_find_by_meaning(user, server, query, expected):
    remember(user, *FACTS[1:])
    user.task(text=query, embeddings={})
    assert (user.notices, [fact for fact in FACTS if fact in server.told]) == ([], expected)
