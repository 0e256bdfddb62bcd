from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from backstory.settings.section import Section

Price = Annotated[float, Field(ge=0)] | None


class LanguageModel(Section):
    """The language model that a dream may call: `[language_model]`."""

    provider: Literal["claude-code", "codex", "anthropic", "openai"]
    model: Annotated[str, Field(pattern=r"^\w[^\x00-\x1f]*$")] | None = None
    url: Annotated[str, Field(pattern=r"^https?://[^\s@]+$")] | None = None
    key_variable: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]{0,63}$")] | None = None
    """The name of the environment variable that holds the key."""
    program: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """Where Claude Code or Codex is, if not on the PATH."""
    run_tokens: Annotated[int, Field(ge=0)] = 300_000
    daily_tokens: Annotated[int, Field(ge=0)] = 1_000_000
    input_tokens: Annotated[int, Field(ge=500, le=200_000)] = 12_000
    """The most of a session's text that one call carries."""
    output_tokens: Annotated[int, Field(ge=100, le=32_000)] = 3000
    parallel: Annotated[int, Field(ge=1, le=32)] = 4
    retries: Annotated[int, Field(ge=0, le=8)] = 2
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 180
    input_price: Price = None
    """For a million tokens, in any currency."""
    output_price: Price = None

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        is_api = self.provider in ("anthropic", "openai")
        if is_api and not self.model:
            raise ValueError(f"the provider {self.provider} needs a `model`")
        if is_api and self.program:
            raise ValueError(f"the provider {self.provider} takes no `program`")
        if self.provider == "openai" and not self.url:
            raise ValueError("the provider openai needs a `url`, such as http://localhost:11434/v1")
        if self.provider == "codex" and self.url:
            raise ValueError("Codex takes its endpoint from its own config.toml, and no `url`")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both `input_price` and `output_price`, or neither")
        return self
