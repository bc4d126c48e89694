"""What differs between providers, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    name: str
    urls: tuple[str, ...]  # the first is the default; a key may go to any of them
    keys: tuple[str, ...] = ()
    model: str = ""  # the default; without one, the endpoint is asked
    families: tuple[str, ...] = ()  # beginnings of its model names
    output_cap: int | None = None  # sent where the provider's own default would cut a file short
    cap_field: str = "max_tokens"
    cache_hint: str = ""
    local: bool = False


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("ark", ("https://ark.cn-beijing.volces.com/api/v3",), ("DOUBAO_API_KEY", "ARK_API_KEY"),
                 "doubao-seed-2-1-pro-260628", ("doubao", "ep-"), output_cap=16384),
        Provider("openai", ("https://api.openai.com/v1",), ("OPENAI_API_KEY",), "gpt-5.5", ("gpt", "o3", "o4"),
                 cap_field="max_completion_tokens", cache_hint="prompt_cache_key"),
        Provider("azure", (), ("AZURE_OPENAI_API_KEY",), cap_field="max_completion_tokens"),
        Provider("deepseek", ("https://api.deepseek.com",), ("DEEPSEEK_API_KEY",), "deepseek-v4-pro", ("deepseek",)),
        Provider("dashscope", ("https://dashscope.aliyuncs.com/compatible-mode/v1",
                               "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
                 ("DASHSCOPE_API_KEY",), "qwen-plus", ("qwen",)),
        Provider("moonshot", ("https://api.moonshot.cn/v1", "https://api.moonshot.ai/v1"), ("MOONSHOT_API_KEY",),
                 "kimi-k2.6", ("kimi", "moonshot"), output_cap=16384),
        Provider("zhipu", ("https://open.bigmodel.cn/api/paas/v4", "https://api.z.ai/api/paas/v4"),
                 ("ZAI_API_KEY", "ZHIPUAI_API_KEY"), "glm-5.1", ("glm",)),
        Provider("openrouter", ("https://openrouter.ai/api/v1",), ("OPENROUTER_API_KEY",), "openrouter/auto",
                 cache_hint="cache_control"),
        Provider("gemini", ("https://generativelanguage.googleapis.com/v1beta/openai",), ("GEMINI_API_KEY",),
                 "gemini-flash-latest", ("gemini",)),
        Provider("anthropic", ("https://api.anthropic.com/v1",), ("ANTHROPIC_API_KEY",), "claude-sonnet-4-6",
                 ("claude",), output_cap=16384),
        Provider("ollama", ("http://localhost:11434/v1",), local=True),
        Provider("lmstudio", ("http://localhost:1234/v1",), ("LM_API_TOKEN",), local=True),
        Provider("llamacpp", ("http://localhost:8080/v1",), ("LLAMA_API_KEY",), local=True),
        Provider("vllm", ("http://localhost:8000/v1",), ("VLLM_API_KEY",), local=True),
        Provider("local", (), model="small", local=True),
    )
}  # fmt: skip
CUSTOM = Provider("custom", (), ("OPENAI_API_KEY",))
ALIASES = {"doubao": "ark", "llama.cpp": "llamacpp", "lm-studio": "lmstudio", "lm_studio": "lmstudio"}
KEY_NAMES = frozenset(name for provider in PROVIDERS.values() for name in provider.keys)
