"""The slash commands that report on the session."""

from ...agent.session import Session
from ...context.compaction import cost as token_cost
from ...core.errors import ConfigError
from ...core.i18n import _
from ...core.text import one_line, tokens
from ...history.entries import Assistant, Observation, User
from .. import wording
from ..dialog import Dialog


async def status(session: Session, dialog: Dialog) -> None:
    stepper = session.agent.stepper
    spent = wording.cost(session.services.cost, bool(session.settings.price))
    dialog.say(_("Model: {name}", name=f"{session.endpoint.label} ({stepper.profile.protocol})"))
    dialog.say(_("Workspace: {path}", path=session.settings.workspace))
    dialog.say(_("Mode: {name}", name=session.settings.mode))
    dialog.say(_("Sandbox: {name}", name=session.services.runner.sandbox.name))
    dialog.say(_("Conversation: {name}", name=session.id))
    dialog.say(" · ".join(filter(None, [_("tokens: {usage}", usage=wording.tokens_used(stepper.usage)), spent])))


async def context(session: Session, dialog: Dialog) -> None:
    await session.prepare()
    stepper, profile, entries = session.agent.stepper, session.agent.profile, session.conversation.entries
    parts = {
        _("instructions and tools"): tokens(stepper.system),
        _("examples and surroundings"): stepper.fixed_cost() - tokens(stepper.system),
        _("your messages"): token_cost([e for e in entries if isinstance(e, User)]),
        _("the model's replies"): token_cost([e for e in entries if isinstance(e, Assistant)]),
        _("tool results"): token_cost([e for e in entries if isinstance(e, Observation)]),
        _("summaries and notes"): token_cost([e for e in entries if not isinstance(e, User | Assistant | Observation)]),
    }
    dialog.say("\n".join(f"{int(size * profile.token_scale):>8}  {name}" for name, size in parts.items()))
    total = _(
        "About {used} of {window} tokens.",
        used=int(sum(parts.values()) * profile.token_scale),
        window=profile.window,
    )
    dialog.say(total + ("" if profile.known_window else " " + _("The size of the window is assumed.")))


async def jobs(session: Session, dialog: Dialog, words: str) -> None:
    runner = session.services.runner
    if words == "open":
        await runner.offer_ports(session.services.emit, again=True)
    elif words:
        job = {str(number): job for number, job in runner.jobs.items()}.get(words.removeprefix("stop").strip())
        if job is None:
            raise ConfigError("There is no job {id}.", id=words.split()[-1])
        if not words.startswith("stop"):
            dialog.say(runner.whole_output(job))
            return
        await job.stop()
    for job in runner.jobs.values():
        state = _("running") if job.code is None else _("exit {code}", code=job.code)
        dialog.say(f"{job.number:>3}  {state}  {one_line(job.command, 70)}")
    if not runner.jobs:
        dialog.say(_("No command has run."))


async def mcp(session: Session, dialog: Dialog) -> None:
    servers = session.services.servers
    await servers.ready()
    for server in servers.all:
        dialog.say(await server.state(), "yellow" if server.problem else "")
    if not servers.all:
        dialog.say(_("No MCP server is configured. Add one with agent-cli mcp add."))
