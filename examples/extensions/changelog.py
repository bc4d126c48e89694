"""A review and a command: a change to the source is not done until the changelog says so."""

from agent_cli import Extension, Invocation, Scope, Verdict


def setup(app: Extension) -> None:
    changelog = app.options.get("file", "CHANGELOG.md")
    source = app.options.get("source", "src/")

    def require_an_entry(scope: Scope, answer: str) -> Verdict | None:
        changed = scope.files_changed
        if changelog not in changed and any(path.startswith(source) for path in changed):
            return Verdict.deny(f"Add a line on this change to {changelog}.")
        return None

    async def release_notes(invocation: Invocation) -> str:
        """Draft release notes from the latest commits."""
        scope = await invocation.scope()
        log = await scope.run_command("git log --format=%s -30")
        return f"Draft release notes. {invocation.text}\nThe latest commits are:\n{log.output}"

    app.review(require_an_entry)
    app.command("release-notes", release_notes, usage="[WISHES]")
