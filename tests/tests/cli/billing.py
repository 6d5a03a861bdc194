"""A billing service for the tests. It prints its port, and loses its reply to one customer."""

import socket
from typing import Annotated, Literal

import uvicorn
from fastapi import Depends, FastAPI, Form, Header, HTTPException, UploadFile
from fastapi.security import APIKeyHeader
from pydantic import BaseModel
from starlette.types import Message, Receive, Scope, Send


def authorised(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]) -> None:
    if key != "open-sesame":
        raise HTTPException(401, f"{key} is not our key")


app = FastAPI(title="Billing", dependencies=[Depends(authorised)])


class Line(BaseModel):
    cents: int
    parts: list["Line"] = []


class Invoice(BaseModel):
    customer: str
    currency: Literal["EUR", "USD"] = "EUR"
    lines: list[Line]
    note: str | None = None


invoices: list[Invoice] = []
payments: dict[str, int] = {}


@app.get("/invoices")
def list_invoices(customer: str | None = None) -> list[Invoice]:
    """Shows the invoices, of one customer or of all."""
    return [invoice for invoice in invoices if customer in (None, invoice.customer)]


@app.post("/invoices", status_code=201)
def create_invoice(invoice: Invoice) -> dict[str, int]:
    """Bills a customer."""
    invoices.append(invoice)
    return {"number": len(invoices)}


@app.post("/invoices/{number}/payments")
def pay_invoice(
    number: int, cents: Annotated[int, Form()], idempotency_key: Annotated[str, Header()]
) -> dict[str, int]:
    """Records a payment."""
    payments.setdefault(idempotency_key, cents)
    return {"number": number, "paid": sum(payments.values())}


@app.put("/invoices/{number}/receipt")
async def attach_receipt(number: int, scan: UploadFile, note: Annotated[str, Form()]) -> str:
    """Stores a scanned receipt."""
    return f"{number} {note} {scan.filename} {(await scan.read()).decode()}"


def report() -> list[int]:
    return []


# With these, the service has enough operations to be deferred.
for year in range(2000, 2030):
    app.get(f"/reports/{year}", summary=f"Totals of {year}")(report)


async def unreliable(scope: Scope, receive: Receive, send: Send) -> None:
    """Closes the connection without a word after it has billed the customer "lost"."""
    before = len(invoices)

    async def send_or_hang_up(message: Message) -> None:
        if any(invoice.customer == "lost" for invoice in invoices[before:]):
            for connection in list(server.server_state.connections):
                connection.transport.abort()
        else:
            await send(message)

    await app(scope, receive, send_or_hang_up)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
server = uvicorn.Server(uvicorn.Config(unreliable, log_level="critical"))
server.run([listener])
