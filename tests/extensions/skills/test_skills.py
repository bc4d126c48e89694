import pytest
from server import action
from user import write


def system(user, **settings):
    user.task(**settings)
    return user.server.requests[-1]["messages"][0]["content"]


def skill(description, body="BODY"):
    return f"---\ndescription: {description}\n---\n{body}"


def test_skills_come_from_both_folders_from_the_root_down(user, tmp_path):
    write(user.home, {".claude/skills/own/SKILL.md": skill("Mine"), ".claude/skills/both/SKILL.md": skill("Far")})
    write(tmp_path, {".git/HEAD": "", ".agents/skills/top/SKILL.md": skill("Above")})
    user.files({".claude/skills/both/SKILL.md": skill("Near")})
    user.files({".claude/skills/manual/SKILL.md": skill("Far\ndisable-model-invocation: true")})
    text = system(user)
    assert [line in text for line in ("own: Mine", "top: Above", "both: Near", "Far")] == [True, True, True, False]
    assert not user.call("SKILL", name="manual").ok


@pytest.mark.parametrize(
    ("header", "listed"),
    [
        ("description: Use when: a PDF: is given", "s: Use when: a PDF: is given"),
        ("name: My Skill\ndescription: [beta] Two\n  lines: here\nargument-hint: [a] [b]", "s: [beta] Two lines: here"),
        ('description: "Quoted" and not', 's: "Quoted" and not'),
        ("description: For C# and step #1", "s: For C# and step #1"),
        ("description：处理文件", "s: 处理文件"),
        ("description: 'It''s YAML'\nmetadata:\n  description: other", "s: It's YAML"),
        ("name: other", "other: Title"),
    ],
)
def test_headers_as_people_write_them(user, header, listed):
    user.files({".claude/skills/s/SKILL.md": f"---\n{header}\n---\n# Title\nText"})
    assert listed in system(user).splitlines()


@pytest.mark.parametrize(
    ("body", "typed", "sent"),
    [
        ("Fix $ARGUMENTS now", "/fix a $1", "Fix a $1 now"),
        ("---\nargument-hint: [a] [b]\n---\n$2, then $1 for $3.50", '/fix "a b" c', "c, then a b for $3.50"),
        ("$0 and $1 and $ARGUMENTS[0]", "/git:fix a b", "a and b and a"),
        ("Fix it", "/fix\nthe parser", "Fix it\n\nthe parser"),
    ],
)
def test_a_command_is_filled_in_and_costs_the_prompt_nothing(user, server, body, typed, sent):
    without = system(user)
    user.files({".claude/commands/git/fix.md": body})
    assert system(user, text=typed) == without
    assert server.told.endswith(sent)


def test_a_loaded_skill_outlasts_compaction(user, server):
    user.files({".agents/skills/s/SKILL.md": skill("Style", "ALWAYS-TABS")})
    user.files({f"{n}.txt": f"line {n}\n" * 300 for n in range(12)})
    reads = iter([action("SKILL", name="s"), *(action("READ_FILE", path=f"{n}.txt") for n in range(12))])
    server.otherwise = lambda body: next(reads, "<final_answer>Read.</final_answer>")
    user.task(context_window=5000)
    last = str(server.requests[-1])
    assert "line 0" not in last
    assert "ALWAYS-TABS" in last


def test_skills_load_on_demand(user, server):
    user.files({
        ".agents/skills/ship/SKILL.md":
            "\ufeff---\r\nname: ship\r\ndescription: >\r\n  How to release\r\n---\r\nBODY $ARGUMENTS",
        ".agents/skills/broken/SKILL.md": "no head",
    })  # fmt: skip
    write(
        user.home,
        {
            ".agents/skills/own/SKILL.md": "---\ndescription: Mine\n---\nOWN",
            ".agents/skills/own/more.md": "MORE",
            "x": "canary",
        },
    )
    user.task(action("SKILL", name="own", file="more.md"), action("SKILL", name="own", file="../../../x"))
    system = server.requests[0]["messages"][0]["content"]
    assert "ship: How to release" in system
    assert "BODY" not in system
    assert "broken/SKILL.md" in user.notices[0]
    assert [(result.ok, result.output[:4]) for result in user.results] == [(True, "MORE"), (False, "Erro")]
    user.cli(stdin="/ship v2\n")
    assert "BODY v2" in server.told
