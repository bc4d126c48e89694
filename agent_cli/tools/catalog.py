"""The built-in tools, in the order in which the model is shown them."""

from ..services.shared import Services
from . import calculator, database, files, memory, reading, search, shell, skills, web
from .base import Tool

_TOOLS = (
    Tool.of(files.create_file),
    Tool.of(reading.read_file, read_only=True),
    Tool.of(files.update_file),
    Tool.of(files.edit_file),
    Tool.of(files.delete_file),
    Tool.of(files.create_dir),
    Tool.of(files.delete_dir),
    Tool.of(files.move),
    Tool.of(reading.list_dir, read_only=True),
    Tool.of(search.search_file, read_only=True),
    Tool.of(search.search_text, read_only=True),
    Tool.of(calculator.calculator, read_only=True),
    Tool.of(shell.run_command),
    Tool.of(shell.job),
    Tool.of(web.web_search, read_only=True),
    Tool.of(web.fetch_url, read_only=True),
    Tool.of(database.query_db),
    Tool.of(memory.remember),
    Tool.of(memory.recall, read_only=True),
)


def built_in_tools(services: Services) -> list[Tool]:
    has_skills = any(skill.listed for skill in services.skills.values())
    return [*_TOOLS, Tool.of(skills.skill, read_only=True)] if has_skills else list(_TOOLS)
