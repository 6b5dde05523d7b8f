"""In-process, Redis follows the virtual clock. The same code on `process` shows what a real one answers."""

import pytest

from simmatrix_bdd import SimFleet
from tests.support.needs import need_redis
from tests.support.probes import probe_project, said
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")

TOP = """
    import redis, redis.asyncio
    URL = os.environ["STORE"]
    store = redis.from_url(URL, decode_responses=True, protocol={protocol}, socket_timeout=None)
    other = redis.asyncio.from_url(URL, decode_responses=True, protocol={protocol}, socket_timeout=None)
    def do(command):
        try:
            return store.execute_command(*command.split())
        except redis.ResponseError as error:
            return "refused"
"""
COMMANDS = """
    now, answers = int(time.time()), []
    for command in f'''
        SET a 1 EX 100; SET a 2 NX PX 5; SET a 3 KEEPTTL GET; RENAME a b; TTL b; EXPIRE b 50 GT; EXPIRE b 50 LT; TTL b
        COPY b c DB 1; PERSIST b; TTL b; TTL none; EXPIRE none 5; PSETEX d 70000 v; TTL d; GETEX d EX 30; TTL d
        SET e 1 EXAT {now + 500}; EXPIRETIME e; PEXPIRETIME e; EXPIREAT e {now - 1}; EXISTS e; SET e 1 PXAT 5; GET e
        SET f 1 EX 0; SET f 1 EX x; SET f 1 EX 5 PX 5; SETEX f -1 v; EXPIRE d; TTL d d; SET ex ex ex 9; TTL ex
        PEXPIRE d -5; GET d; BLPOP b 1; BLPOP b x; SELECT 1; TTL c; SELECT 0
    '''.strip().replace("\\n", ";").split(";"):
        answers.append(do(command))
    answers.append(store.pipeline().set("g", 1, ex=20).expire("g", 40).ttl("g").execute())
    script = store.register_script("redis.call('set', KEYS[1], #ARGV, 'ex', 60) return redis.call('ttl', KEYS[1])")
    answers += [script(["h"], [1, 2]), store.get("h"), store.script_exists(script.sha)]
    if int(store.info()["redis_version"][0]) > 6:
        answers.append(store.eval("#!lua flags=no-writes\\nreturn redis.call('TTL', KEYS[1])", 1, "h"))
    answers.append(abs(store.time()[0] - time.time()) < 2)
    await say([str(each).replace(str(now + 500), "then") for each in answers])
"""


def probe(folder, handle, protocol=2, **store):
    need_redis()
    env = {"BUS": "{{ nats_url }}", "STORE": "{{ db.main.url }}"}
    keys = {"env": env, "database": {"redis": True} | store, "bus": {"timeout": "2m"}}
    return probe_project(folder, handle, top=TOP.format(protocol=protocol), **keys)


@pytest.mark.parametrize("protocol", [2, 3])
def test_commands_about_time_answer_as_on_a_real_clock(tmp_path, protocol):
    need_backend("process")
    project = probe(tmp_path, COMMANDS, protocol)
    simulated = said(project)
    assert simulated == said(project, "process")
    assert simulated[0][4] == "100"


@pytest.mark.parametrize(
    "setting",
    [
        "store.set('k', 1, ex=60)",
        "store.set('k', 1, pxat=int(time.time() * 1000) + 60_000)",
        "store.psetex('k', 60_000, 1)",
        "store.pipeline().incr('k').expire('k', 60).execute()",
        "store.register_script('''redis.call('SET', KEYS[1], 1, 'PX', ARGV[1])''')(['k'], [60_000])",
        "await other.lock('k', timeout=60).acquire()",
    ],
)
def test_a_key_expires_by_the_virtual_clock(tmp_path, setting):
    looks = "[(await asyncio.sleep(pause), store.ttl('k'))[1] for pause in (0, 59, 1.01)]"
    assert said(probe(tmp_path, f"{setting}\nawait say({looks})")) == [[60, 1, -2]]


def test_real_time_expires_nothing_and_the_harness_reads_by_the_virtual_clock(tmp_path):
    handle = "store.set('k', 1, px=2)\nstore.eval('for i = 1, 3e6 do end', 0)\nawait say(store.get('k'))"
    setup = ["redis-cli", "-p", "{{ db.main.port }}", "SET", "old", "1", "EX", "500"]
    with SimFleet(probe(tmp_path, handle, setup=setup).contract) as fleet:
        assert [message.json() for message in fleet.run().messages] == ["1"]
        assert [row[0] for row in fleet.world.stores.read()["main"].rows] == ["old"]
        fleet.deployment.idle(500)
        assert fleet.world.stores.read()["main"].rows == []


@pytest.mark.parametrize("protocol", [2, 3])
def test_blocking_commands_and_messages_wait_by_the_virtual_clock(tmp_path, protocol):
    handle = """
        began = time.monotonic()
        async def timed(waiting):
            found = await waiting
            return [word for word in ("old", "one", "two") if word in str(found or "")], round(time.monotonic() - began)
        async def after(seconds, action):
            await asyncio.sleep(seconds)
            return await action()
        async def hear():
            async with other.pubsub(ignore_subscribe_messages=True) as news:
                await news.subscribe("news")
                async for message in news.listen():
                    return message
        store.xadd("log", {"n": "old"})
        await say((await asyncio.gather(
            timed(other.blpop("jobs", 0)),
            timed(after(1, lambda: other.brpop("jobs", 30))),
            timed(other.xread({"log": "$"}, block=50_000)),
            timed(hear()),
            after(10, lambda: other.rpush("jobs", "one")),
            after(20, lambda: other.xadd("log", {"n": "two"})),
            after(25, lambda: other.publish("news", "one")),
        ))[:4])
    """
    assert said(probe(tmp_path, handle, protocol)) == [[[["one"], 10], [[], 31], [["two"], 20], [["one"], 25]]]


@pytest.mark.parametrize(("command", "is_doubted"), [("XAUTOCLAIM log g me 5000 0", True), ("XLEN log", False)])
def test_the_fleet_is_not_blamed_where_the_real_clock_decides(tmp_path, command, is_doubted):
    project = probe(tmp_path, f"do('{command}')").edit("simmatrix.yaml", '"2m"', '"2s"')
    done = project.feature("Scenario: s\n When one signal is sent\n Then the published messages are exactly a").behave()
    assert done.code == 1
    assert ("no verdict: in Redis, XAUTOCLAIM does not follow the virtual clock" in done.out) == is_doubted, done.out
