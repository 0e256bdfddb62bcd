"""The Anthropic API and OpenAI-compatible endpoints, through their makers' SDKs."""

import asyncio
import importlib
import time
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from backstory.dream.language.provider import (
    POLL_SECONDS,
    NoAnswer,
    Reply,
    Request,
    Stopped,
    Usage,
    cancelled,
    key_in,
    refusal,
    too_slow,
)
from backstory.model.extras import extra_command
from backstory.settings.language_model import LanguageModel

_LOG_IN = "Check the key in the variable that language_model.key_variable names."


class _Api:
    overhead = 300

    def __init__(self, settings: LanguageModel, url: str, key_variable: str | None) -> None:
        self.settings, self.url, self.key = settings, url, key_in(key_variable)
        self.sdk = _sdk(settings.provider)
        # All are given, so that the SDK takes neither an address nor a key from the environment.
        self.options = {"base_url": url, "api_key": self.key or "none", "max_retries": 0, "timeout": None}

    async def send(self, request: Request) -> Reply:
        raise NotImplementedError

    def complete(self, request: Request, stopped: Stopped) -> Reply:
        try:
            return asyncio.run(self._in_time(request, stopped))
        except self.sdk.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            seconds = int(wait) if wait.isdecimal() else 0
            raise refusal(error.status_code, error.response.text, self.key, _LOG_IN, seconds) from None
        except self.sdk.APIConnectionError as error:
            why = f"The language model at {urlsplit(self.url).netloc} cannot be reached. Is it running?"
            raise NoAnswer(why, free=type(error.__cause__).__name__ == "ConnectError") from None
        except (self.sdk.APIError, AttributeError, LookupError, TypeError, ValueError):
            # The SDKs hand over whatever a server sent, unchecked.
            why = f"What answers at {urlsplit(self.url).netloc} is not that API. Check language_model.url."
            raise NoAnswer(why) from None

    async def _in_time(self, request: Request, stopped: Stopped) -> Reply:
        """An SDK's own limit is for each read, which a server that trickles never reaches."""
        deadline = time.monotonic() + self.settings.timeout_seconds
        call = asyncio.create_task(self.send(request))
        while not call.done():
            if stopped():
                raise cancelled()
            if time.monotonic() > deadline:
                raise too_slow(self.settings)
            await asyncio.wait([call], timeout=POLL_SECONDS)
        return call.result()


class Anthropic(_Api):
    def __init__(self, settings: LanguageModel) -> None:
        usual = None if settings.url else "ANTHROPIC_API_KEY"  # never sent to another address unasked
        super().__init__(
            settings, settings.url or "https://api.anthropic.com", settings.key_variable or usual
        )

    async def send(self, request: Request) -> Reply:
        schema = self.sdk.transform_schema(request.schema)
        async with self.sdk.AsyncAnthropic(**self.options) as client:
            message = await client.messages.create(
                model=self.settings.model,
                max_tokens=self.settings.output_tokens,
                system=[{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}],
                messages=[{"role": "user", "content": request.text}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
            )
        used = message.usage
        cached = (used.cache_creation_input_tokens or 0) + (used.cache_read_input_tokens or 0)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(text, Usage(used.input_tokens + cached, int(used.output_tokens)))


class OpenAI(_Api):
    def __init__(self, settings: LanguageModel) -> None:
        super().__init__(settings, str(settings.url), settings.key_variable)

    async def send(self, request: Request) -> Reply:
        # OpenAI's newer models refuse the older name, and some other servers ignore the newer.
        limit = "max_completion_tokens" if urlsplit(self.url).hostname == "api.openai.com" else "max_tokens"
        shape: dict[str, Any] = {"name": "answer", "strict": True, "schema": request.schema}
        async with self.sdk.AsyncOpenAI(**self.options) as client:
            completion = await client.chat.completions.create(
                model=self.settings.model,
                messages=[
                    {"role": "system", "content": request.system},
                    {"role": "user", "content": request.text},
                ],
                response_format={"type": "json_schema", "json_schema": shape},
                **{limit: self.settings.output_tokens},
            )
        text, used = str(completion.choices[0].message.content or ""), completion.usage
        if used is None:
            return Reply(text, None)
        return Reply(text, Usage(int(used.prompt_tokens), int(used.completion_tokens)))


def _sdk(name: str) -> ModuleType:
    """Each is an optional extra, and takes seconds to import."""
    try:
        return importlib.import_module(name)
    except ImportError:
        why = f"The provider {name} needs the package {name}. Install it with `{extra_command(name)}`."
        raise NoAnswer(why, lasting=True) from None
