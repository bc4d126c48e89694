"""Run agent-cli in Harbor, the harness of Terminal-Bench, which also has SWE-bench.

With `harbor` installed (written against 0.26), the provider's key in the environment, and a wheel from
`python -m build --wheel`:

  PYTHONPATH=benchmarks harbor run --dataset terminal-bench@2.0 --agent harbor_agent:AgentCli \\
      --model deepseek/deepseek-v4-pro --ak source=dist/NAME.whl --ak flags='--max-steps 100'

`source` may also be a URL such as git+https://HOST/PATH@COMMIT. Harbor's --base-url selects any other endpoint.
The container is the sandbox, so agent-cli's own is off. Its file tools stay in the task's working folder.
"""

import shlex
from pathlib import Path

from assistants import json_lines, read, total
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field, field_validator

FOLDER = "/installed-agent"
PROGRAM = f"{FOLDER}/venv/bin/agent-cli"
EVENTS = "agent-cli.jsonl"
CONFIG = 'version = 1\nsandbox = "off"\n'
# uv brings a Python of its own where the image has none that fits, and leaves the task's alone.
INSTALL = f"""set -e
export PATH="$PATH:{FOLDER}/uv" UV_PYTHON_INSTALL_DIR={FOLDER}/python
command -v uv || curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL={FOLDER}/uv sh
uv venv --python 3.12 venv
uv pip install --python venv/bin/python"""


class Options(InstalledAgentOptions):
    source: str = Field(description="A wheel of agent-cli on this machine, or a URL that pip can install.")
    flags: str = Field(default="", description="More options for `agent-cli run`, as typed in a shell.")

    @field_validator("source")
    @classmethod
    def wheel_or_url(cls, source: str) -> str:
        if "://" in source or (source.endswith(".whl") and Path(source).is_file()):
            return source
        raise ValueError(f"{source} is neither a wheel nor a URL; build one with `python -m build --wheel`")


class AgentCli(BaseInstalledAgent):
    """Installs agent-cli in a task's container and gives it the task."""

    capabilities = AgentCapabilities(base_url=True)
    MODEL_CONNECTION = ModelConnectionSpec(supported_api_formats=[ModelApiFormat.OPENAI_CHAT_COMPLETIONS])
    options_model = Options
    options: Options

    @staticmethod
    def name() -> str:
        return "agent-cli"

    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        source = self.options.source
        await self.ensure_system_dependencies(environment, ("curl", "git") if source.startswith("git+") else ("curl",))
        if "://" not in source:
            wheel = Path(source)
            source = f"{FOLDER}/{wheel.name}"
            await environment.upload_file(wheel, source)
        await self.exec_as_root(environment, f"{INSTALL} {shlex.quote(source)}", cwd=FOLDER)

    async def configure(self, environment: BaseEnvironment) -> None:
        command = f"mkdir -p {FOLDER}/home && printf %s {shlex.quote(CONFIG)} > {FOLDER}/home/config.toml"
        if environment.default_user is not None:
            command += f" && chown -R {shlex.quote(str(environment.default_user))} {FOLDER}/home"
        await self.exec_as_root(environment, command)

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        if not self.model_name:
            raise ValueError("Name a model: --model PROVIDER/NAME.")
        connection = self.model_connection
        env = {**connection.env, "AGENT_CLI_HOME": f"{FOLDER}/home"}
        argv = [PROGRAM, "run", "-", "--yes", "--output-format", "stream-json"]
        if connection.user_supplied_base_url:
            argv += ["--base-url", connection.user_supplied_base_url, "--model", connection.model_id or self.model_name]
            env["OPENAI_API_KEY"] = connection.api_key or ""
        else:
            argv += ["--model", self.model_name]
        argv += shlex.split(self.options.flags)

        # In a file, a task can be of any length and start with a dash.
        task = self.logs_dir / "task.txt"
        task.write_text(instruction, encoding="utf-8")
        await environment.upload_file(task, f"{FOLDER}/task.txt")
        events = shlex.quote(str(self.environment_logs_dir / EVENTS))
        # Stuck (3), a failed check (4) and a denied action (5) are for the verifier to score, not faults of the trial.
        # Harbor tells a rate limit from other faults by the output, so the last event is shown.
        command = (
            f"{shlex.join(argv)} < {FOLDER}/task.txt > {events}; code=$?; "
            f"case $code in 0|3|4|5) ;; *) tail -n 1 {events}; exit $code;; esac"
        )
        await self.exec_as_agent(environment, command, env=env)

    def populate_context_post_run(self, context: AgentContext) -> None:
        events = list(json_lines(read(self.logs_dir / EVENTS)))
        results = [event for event in events if event.get("type") == "result"]
        steps = [event for event in events if event.get("type") == "step"]
        # A run stopped at the time limit has no result.
        usage = [event.get("usage") or {} for event in results or steps]
        context.n_input_tokens = total(usage, "input_tokens")
        context.n_cache_tokens = total(usage, "cached_input_tokens")
        context.n_output_tokens = total(usage, "output_tokens")
        context.metadata = {"status": results[-1]["status"] if results else "unfinished", "steps": len(steps)}
