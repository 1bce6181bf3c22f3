"""A server of the official SDK. With a port, it serves each of the SDK's HTTP transports."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field


class Receipt(BaseModel):
    cents: int


class Consent(BaseModel):
    agrees: bool


def consent() -> Elicit[Consent]:
    return Elicit("May I?", Consent)


def new_server():
    server = MCPServer("shop", log_level="ERROR")

    @server.tool()
    async def look(order: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Order"})], context: Context) -> str:
        await context.report_progress(1, 2)
        return f"{order} is lost"

    @server.tool()
    def refund(order: str) -> Receipt:
        Path(__file__).with_name("refunded").touch()
        return Receipt(cents=1)

    @server.tool()
    def note() -> str:
        return "real"

    @server.tool()
    def fail() -> str:
        raise LookupError("no such order")

    @server.tool()
    def confirm(answer: Annotated[Consent, Resolve(consent)]) -> str:
        return f"agrees: {answer.agrees}"

    return server


def serve(port):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Mount

    streams, plain = new_server(), new_server()
    apps = {
        "/streams": streams.streamable_http_app(),
        "/json": plain.streamable_http_app(json_response=True, stateless_http=True),
        "/old": new_server().sse_app(),
    }

    @contextlib.asynccontextmanager
    async def lifespan(app):
        async with streams.session_manager.run(), plain.session_manager.run():
            yield

    app = Starlette(routes=[Mount(path, app) for path, app in apps.items()], lifespan=lifespan)
    uvicorn.run(app, port=port, log_level="error")


if __name__ == "__main__":
    serve(int(sys.argv[1])) if sys.argv[1:] else new_server().run()
