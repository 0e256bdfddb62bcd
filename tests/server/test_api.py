import asyncio

import httpx2
import pytest
from starlette.applications import Starlette

from backstory.server.api import operation_routes


def post(routes, operation, **arguments):
    async def ask():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(Starlette(routes=routes))) as client:
            return await client.post(f"http://test/v1/{operation}", json=arguments)

    return asyncio.run(ask())


@pytest.mark.parametrize("operation", ["export", "import_export"])
def test_only_a_local_server_opens_a_file_that_a_request_names(memory, transport, tmp_path, operation):
    path = memory.export(tmp_path / "memory.jsonl").path

    refused = post(operation_routes(lambda _: transport), operation, path=path)

    assert refused.status_code == 400
    assert "opens a file on the server" in refused.json()["message"]
    assert post(operation_routes(lambda _: transport, is_local=True), operation, path=path).status_code == 200
