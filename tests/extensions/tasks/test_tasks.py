from server import action, answer


def test_the_task_list_outlasts_compaction_and_resume(user, server):
    items = ["[x] add the parser", "- [ ] 写测试", "ship"]
    user.files({f"f{n}": f"line {n}\n" * 400 for n in range(8)})
    reads = [action("READ_FILE", path=f"f{n}") for n in range(8)]
    server.otherwise = lambda body: (
        "Summary." if "Summarise" in body["messages"][0]["content"] else reads.pop() if reads else answer()
    )
    agent = user.agent(context_window=4000)
    result = user.task(action("TODO", items=items), agent=agent)
    assert [e.items for e in user.events if e.type == "tasks"] == [["[x] add the parser", "[ ] 写测试", "[ ] ship"]]
    assert any("Compacted" in notice for notice in user.notices)
    agent.close()
    user.task(resume=result.session, context_window=4000)
    assert "\n".join(items) in server.requests[-1]["messages"][1]["content"]
