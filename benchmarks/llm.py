"""The scripted model against an empty aiohttp handler, and restoring a checkpoint against copying its file.

Run `python benchmarks/llm.py`. It exits 1 if a ratio misses its target. Rivals take turns, and medians are compared.
"""

import http.client
import json
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from aiohttp import web

from simmatrix_bdd import SimFleet, load_contract
from simmatrix_bdd.backends.case_files import restore_case
from simmatrix_bdd.checkpoints import open_checkpoint, save_checkpoint
from simmatrix_bdd.contract.keys.llm import Llm
from simmatrix_bdd.network.http_server import ThreadedServer
from simmatrix_bdd.stubs.llm import ScriptedModel

Result = tuple[str, float, float, int]
PROMPT = [{"role": "system", "content": "You sort tickets. " * 20}, {"role": "user", "content": "I was charged twice."}]
REPLY = "This ticket is urgent, because the customer was charged twice for one order and wants the money back today."
CONTRACT = """
version: 1
fleet: heavy
signal: {subject: go}
database: {schema: schema.sql}
agents: {idle: {consumes: go, produces: done, stand_in: {}}}
"""
FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 25600)
INSERT INTO blobs SELECT randomblob(4000) FROM n
"""


def medians(rounds: int, *rivals: Callable[[], object], between: Callable[[], object] = lambda: None) -> list[float]:
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, own in zip(rivals, times, strict=True):
            began = time.perf_counter()
            rival()
            own.append(time.perf_counter() - began)
            between()
    return [statistics.median(own) for own in times]


def post(connection: http.client.HTTPConnection, path: str, body: bytes) -> None:
    connection.request("POST", path, body)
    response = connection.getresponse()
    response.read()
    assert response.status == 200, response.status


async def empty(request: web.BaseRequest) -> web.Response:
    return web.Response()


def model_latency() -> Iterator[Result]:
    llm = Llm.model_validate({"routes": {"m": {"text": REPLY, "repeat": True}}})
    with closing(ScriptedModel(llm, 30)) as model, closing(ThreadedServer()) as bare:
        ports = (model.open(()), bare.reserve_port())
        bare.listen(empty, ports[1])
        connections = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
        for api, path in (("OpenAI", "/v1/chat/completions"), ("Ollama", "/api/chat")):
            for stream in (False, True):
                body = json.dumps({"model": "m", "messages": PROMPT, "stream": stream}).encode()
                ours, baseline = medians(2000, *(partial(post, connection, path, body) for connection in connections))
                yield f"{api} reply, {'streamed' if stream else 'plain'}", ours, baseline, 5
        for connection in connections:
            connection.close()


def restoring(folder: Path) -> Result:
    (folder / "simmatrix.yaml").write_text(CONTRACT)
    (folder / "schema.sql").write_text("CREATE TABLE blobs (content BLOB);")
    contract, case_dir = load_contract(folder / "simmatrix.yaml"), folder / "case"
    with SimFleet(contract) as fleet:
        with closing(sqlite3.connect(fleet.world.stores.usual.path)) as database, database:
            database.execute(FILL)
        save_checkpoint(fleet, "heavy")
    (file,) = folder.glob("checkpoints/heavy/*/files/fleet.db")
    assert file.stat().st_size >= 100 * 2**20

    def restore() -> None:
        with open_checkpoint(contract, "heavy") as state:
            restore_case(state, case_dir)

    def copy() -> None:
        shutil.copyfile(file, case_dir / file.name)

    case_dir.mkdir()
    ours, baseline = medians(21, restore, copy, between=(case_dir / file.name).unlink)
    return "Check and restore 100 MB", ours, baseline, 2


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = [*model_latency(), restoring(Path(folder))]
    print("| Measure | simmatrix | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    for name, ours, baseline, limit in results:
        print(f"| {name} | {ours * 1000:.2f} ms | {baseline * 1000:.2f} ms | {ours / baseline:.2f} | under {limit} |")
    return int(any(ours >= baseline * limit for _, ours, baseline, limit in results))


if __name__ == "__main__":
    sys.exit(main())
