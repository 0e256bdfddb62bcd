"""Put a query to one source, and make hits of its answer."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from mcp import Client
from mcp.types import CallToolResult, EmbeddedResource, ResourceLink, TextContent, TextResourceContents

from backstory.model.results import Hit
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.prose import clipped
from backstory.recall.passages import PASSAGE_LENGTH, spans
from backstory.routing.outside import OUTSIDE
from backstory.routing.outside.answers import Result, results_in
from backstory.routing.outside.client import Conversation, SourceError, quoted
from backstory.routing.outside.tokens import Tokens
from backstory.settings.sources import Source

MOST_HITS = 25
# Far more is redacted than is shown, so that no cut parts a secret from what gives it away.
_READ = 20_000
_LONGEST_PLACE = 300


class Search:
    """It begins at once. The query must be redacted."""

    def __init__(self, name: str, source: Source, tokens: Tokens, query: str) -> None:
        self._name, self._source, self._tokens = name, source, tokens
        arguments = source.arguments | {source.query_argument: [query] if source.query_is_list else query}

        async def call(client: Client) -> CallToolResult:
            return await client.call_tool(source.tool, arguments)

        self._conversation = Conversation(source, tokens, call)

    def hits(self, limit: int) -> list[Hit]:
        """Wait for them. Raises `SourceError`."""
        answer = self._conversation.answer()
        texts = list(_texts(answer))
        if answer.is_error:
            raise SourceError(f"Its tool failed: {quoted(' '.join(texts), self._source, self._tokens)}")
        if answer.content and not texts and answer.structured_content is None:
            raise SourceError("Its answer holds no text.")
        found = [
            Result(self._clean(one.text), one.place and self._clean(one.place)[:_LONGEST_PLACE])
            for one in islice(results_in(answer.structured_content, texts), min(limit, MOST_HITS))
        ]
        if len(found) == 1 and not found[0].place:  # many tools answer with one page of prose
            found = [Result(found[0].text[start:stop].strip()) for start, stop in spans(found[0].text)]
        now = datetime.now(UTC)
        return [
            Hit(
                f"{self._name}:{rank}",
                OUTSIDE,
                clipped(one.text, PASSAGE_LENGTH - 1) if len(one.text) > PASSAGE_LENGTH else one.text,
                now,
                None,
                0.0,
                source_id=one.place,
            )
            for rank, one in enumerate(found[:MOST_HITS], 1)
        ]

    def _clean(self, text: str) -> str:
        return inline(self._tokens.hidden_in(text[:_READ], self._source))


def _texts(answer: CallToolResult) -> Iterator[str]:
    for block in answer.content:
        if isinstance(block, TextContent):
            yield block.text
        elif isinstance(block, EmbeddedResource) and isinstance(block.resource, TextResourceContents):
            yield block.resource.model_dump_json(include={"uri", "text"})
        elif isinstance(block, ResourceLink):
            yield block.model_dump_json(include={"uri", "name", "title", "description"})
