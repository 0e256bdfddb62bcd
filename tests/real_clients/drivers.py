"""How to point each real client at the scripted model and give it one prompt."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.real_clients.model_server import URL

TOOLS = Path(__file__).parents[2] / ".ci/tools"
PROGRAMS = TOOLS / "node_modules/.bin"
HERMES_PYTHON = TOOLS / "hermes/bin/python"


@dataclass(frozen=True)
class Driver:
    name: str
    program: str
    arguments: list[str]
    """For a run without a terminal, whose prompt is on stdin."""
    env: dict[str, str]
    files: dict[str, str]
    """The person's settings from before setup, by their place in the home folder."""
    search_tool: str
    shell_tool: str
    shell_field: str = "command"

    def search(self, query):
        return {"tool": self.search_tool, "input": {"query": query}}

    def shell(self, command):
        described = {"description": "Run a command"} if self.shell_field == "command" else {}
        return {"tool": self.shell_tool, "input": {self.shell_field: command, **described}}


# No driver approves our MCP tools: that is for setup to do.
CLAUDE_CODE = Driver(
    "claude-code",
    "claude",
    ["-p", "--allowedTools", "Bash"],
    {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    },
    {".claude/settings.json": "{}\n"},
    "mcp__backstory__search",
    "Bash",
)

CODEX_CONFIG = f"""\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
# Codex sends its first request without a slow server's tools, and these tests must not race.
mcp_optional_startup_grace_ms = 20000

[analytics]
enabled = false

[features]
plugins = false
apps = false

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
CODEX = Driver(
    "codex",
    "codex",
    ["exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust"],
    {"MOCK_KEY": "made-up"},
    {".codex/config.toml": CODEX_CONFIG},
    "mcp__backstory.search",
    "exec_command",
    "cmd",
)

GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"allowed": ["run_shell_command"]},
}
GEMINI_CLI = Driver(
    "gemini-cli",
    "gemini",
    ["-m", "gemini-2.5-flash"],
    {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
    {".gemini/settings.json": json.dumps(GEMINI_SETTINGS, indent=2)},
    "mcp_backstory_search",
    "run_shell_command",
)

OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/v1", "apiKey": "made-up"},
    "models": {"m": {"limit": {"context": 100_000, "output": 4000}}},
}
OPENCODE_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
OPENCODE = Driver(
    "opencode",
    "opencode",
    ["run"],
    {"npm_config_offline": "true"} | {f"OPENCODE_DISABLE_{feature}": "1" for feature in OPENCODE_OFF},
    {
        ".config/opencode/opencode.json": json.dumps(
            {"model": "mock/m", "provider": {"mock": OPENCODE_PROVIDER}}
        )
    },
    "backstory_search",
    "bash",
)

DRIVERS = [CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE]

# These two take their prompt as an argument, and have test files of their own.
HERMES_CONFIG = f"""\
model:
  provider: custom
  default: m
  base_url: {URL}/v1
  api_key: made-up
  context_length: 100000
model_catalog:
  enabled: false
security:
  tirith_enabled: false
  allow_lazy_installs: false
"""
HERMES = Driver(
    "hermes",
    str(TOOLS / "hermes/bin/hermes"),
    ["chat", "--quiet", "--toolsets", "terminal,file,memory"],
    {},
    {
        ".hermes/config.yaml": HERMES_CONFIG,
        # No setting stops its check for updates, but an answer that is still fresh does.
        ".hermes/.update_check": json.dumps({"ts": 10**11, "ver": "0.19.0", "behind": 0}),
    },
    "backstory_search",
    "terminal",
)

OPENCLAW_CONFIG = f"""\
// As its documentation spells it
{{
  update: {{ checkOnStart: false }},
  telemetry: {{ enabled: false }},
  memory: {{ search: {{ enabled: false }} }},
  agents: {{ defaults: {{ workspace: '~/shop', skipBootstrap: true, model: {{ primary: 'mock/m' }} }} }},
  models: {{
    catalogRefresh: {{ enabled: false }},
    providers: {{
      mock: {{
        baseUrl: '{URL}/v1',
        apiKey: 'made-up',
        api: 'openai-completions',
        models: [{{ id: 'm', name: 'm' }}],
      }},
    }},
  }},
}}
"""
OPENCLAW = Driver(
    "openclaw",
    str(TOOLS / "openclaw/package/node_modules/.bin/openclaw"),
    ["agent", "--local"],
    {
        "PATH": f"{TOOLS}/openclaw/node_modules/.bin:/usr/bin:/bin",
        "OPENCLAW_OFFLINE": "1",
        "OPENCLAW_NO_AUTO_UPDATE": "1",
        "DO_NOT_TRACK": "1",
    },
    {".openclaw/openclaw.json": OPENCLAW_CONFIG},
    "backstory__search",
    "exec",
)
