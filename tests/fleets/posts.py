"""A post office with a git history of two commits: fleets/post, and then one change to it."""

import shutil
from typing import NamedTuple

from tests.support.projects import TOY, Project

CONTRACT = "simmatrix.yaml"
SAFE, NO_ORDER = "Safe in any order.", "No order is safe"
MAILER_FIRST = "Upgrade mailer before desk."


class Change(NamedTuple):
    advice: str
    edits: list
    """Each is a file, a text in it, and what takes its place."""
    before: tuple = ()
    """Edits to the first commit."""


NEW_NAME = ("desk.py", '"email": asked', '"to": asked')
BOTH_NAMES = ("desk.py", '"email": asked', '"to": asked["email"], "email": asked')
READS_NEW = ("mailer.py", 'news["email"]', 'news["to"]')
READS_BOTH = ("mailer.py", 'news["email"]', 'news.get("to") or news["email"]')
IN_CENTS = ("desk.py", '"price": asked["euros"]', '"price": asked["euros"] * 100')
NEW_DURABLE = ("mailer.py", 'queue="mailer"', 'queue="receipts"')
ONCE = ("mailer.py", "VALUES (:id, :to, :euros)", "SELECT :id, :to, :euros EXCEPT SELECT * FROM letters")
NEW_STATUS = ("desk.py", ":euros, 'taken')", ":euros, 'accepted')")
KNOWS_BOTH = ("desk.py", "status = 'taken'", "status IN ('taken', 'accepted')")
FORMAT_2 = (CONTRACT, "euros: 9}", "euros: 9, format: 2}")
PASSES_FORMAT = ("desk.py", 'news = {"id"', 'news = {"format": asked["format"], "id"')


def _hands_back(how):
    refusal = f'        if news["format"] > 1:\n            return await message.nak({how})\n'
    return "mailer.py", "        email = news", refusal + "        email = news"


KNOWS_FORMAT_2 = ("mailer.py", '"format"] > 1', '"format"] > 2')

OUTBOX = (
    ("post.sql", "CREATE TABLE sacks", "CREATE TABLE outbox (subject TEXT, body TEXT);\nCREATE TABLE sacks"),
    (
        "desk.py",
        'await bus.jetstream().publish("parcels.taken", json.dumps(news).encode())',
        """sql("INSERT INTO outbox VALUES ('parcels.taken', :body)", body=json.dumps(news))""",
    ),
    (
        "desk.py",
        "    await asyncio.Event().wait()\n",
        """\
    while not await asyncio.sleep(5):
        for subject, body in sql("SELECT * FROM outbox"):
            await bus.jetstream().publish(subject, body.encode())
            sql("DELETE FROM outbox WHERE body = :body", body=body)
""",
    ),
)
SHORT_SUBJECTS = ("desk.py", "VALUES ('parcels.taken'", "VALUES ('taken'")

DEFECTS = {
    "changes the rows of its outbox": Change(
        "desk does not survive its own upgrade",
        [SHORT_SUBJECTS, ("desk.py", "publish(subject,", 'publish("parcels." + subject,')],
        OUTBOX,
    ),
    "renames a field": Change(NO_ORDER, [NEW_NAME, READS_NEW]),
    "changes a unit": Change(NO_ORDER, [IN_CENTS, ("mailer.py", 'news["price"]', 'news["price"] // 100')]),
    "reads both, in any order": Change(MAILER_FIRST, [NEW_NAME, READS_BOTH]),
    "writes both, in any order": Change("Upgrade desk before mailer.", [BOTH_NAMES, READS_NEW]),
    "renames its consumer": Change("mailer does not survive its own upgrade", [NEW_DURABLE]),
    "renames its consumer, and skips what waits": Change(
        "mailer does not survive its own upgrade",
        [NEW_DURABLE, ONCE, ("mailer.py", "max_deliver=5", 'deliver_policy="new", max_deliver=5')],
    ),
    "renames its queue group": Change("instance of sorter cannot share its queue", [("sorter.py", "sorters", "sacks")]),
    "stores what the old one cannot read": Change(
        "desk cannot be rolled back once it has published", [NEW_STATUS, KNOWS_BOTH]
    ),
    "cannot read what the old one stored": Change(NO_ORDER, [NEW_STATUS, ("desk.py", "= 'taken'", "= 'accepted'")]),
    "hands a new format back until it is dropped": Change(
        NO_ORDER, [KNOWS_FORMAT_2], (FORMAT_2, PASSES_FORMAT, _hands_back(""))
    ),
    "renames a column in its schema": Change(
        "the previous version on the migrated stores",
        [("post.sql", "email TEXT", "address TEXT"), ("mailer.py", "(parcel, email,", "(parcel, address,")],
    ),
}
CORRECT = {
    "changes the rows of an outbox that reads both": Change(
        SAFE,
        [SHORT_SUBJECTS],
        (*OUTBOX, ("desk.py", "publish(subject,", 'publish("parcels." + subject.removeprefix("parcels."),')),
    ),
    "adds an optional field": Change(
        SAFE,
        [
            ("desk.py", 'news = {"id"', 'news = {"express": 1, "id"'),
            ("post.sql", "email TEXT", "express INTEGER DEFAULT 0, email TEXT"),
            ("mailer.py", "(parcel, email, euros) VALUES (:id,", "(parcel, express, email, euros) VALUES (:id, :x,"),
            ("mailer.py", "to=email", 'x=news.get("express", 0), to=email'),
        ],
    ),
    "writes both and reads both": Change(SAFE, [BOTH_NAMES, READS_BOTH]),
    "reads both, in its order": Change(
        "Safe in the order mailer, desk",
        [NEW_NAME, READS_BOTH, (CONTRACT, "HEAD~1}", "HEAD~1, order: [mailer, desk]}")],
    ),
    "writes both, in its order": Change(
        "Safe in the order desk, mailer",
        [BOTH_NAMES, READS_NEW, (CONTRACT, "HEAD~1}", "HEAD~1, order: [desk, mailer]}")],
    ),
    "adds the other unit": Change(
        SAFE,
        [
            ("desk.py", '"price": asked', '"cents": asked["euros"] * 100, "price": asked'),
            ("mailer.py", 'news["price"]', 'news["cents"] // 100 if "cents" in news else news["price"]'),
        ],
    ),
    "renames its consumer, and knows what it has done": Change(SAFE, [NEW_DURABLE], (ONCE,)),
    "stores what the old one has learnt to read": Change(SAFE, [NEW_STATUS], (KNOWS_BOTH,)),
    "hands a new format back for later": Change(
        SAFE, [KNOWS_FORMAT_2], (FORMAT_2, PASSES_FORMAT, _hands_back("delay=30"))
    ),
    "words its letters anew": Change(SAFE, [("mailer.py", 'news["email"]', "f\"<{news['email']}>\"")]),
}

ALEMBIC = {
    "alembic.ini": "[alembic]\nscript_location = migrations\n",
    "migrations/env.py": """
        from alembic import context
        from common import ENGINE

        with ENGINE.begin() as connection:
            context.configure(connection=connection)
            context.run_migrations()
        """,
}


def revision(project, number, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    head = f"revision, down_revision = '{number}', {repr(str(number - 1)) if number > 1 else None}"
    text = f"import sqlalchemy as sa\nfrom alembic import op\n\n{head}\n\n\ndef upgrade():\n{body}"
    return project.write(f"migrations/versions/r{number}.py", text)


def with_alembic(project, server=""):
    for name, text in ALEMBIC.items():
        project.write(name, text)
    revision(project, 1, *(f"op.execute({each.strip()!r})" for each in project.read("post.sql").split(";")))
    store = 'setup: ["{{ python }}", -m, alembic, upgrade, head]' + (f', server: "{server}"' if server else "")
    return project.edit(CONTRACT, "schema: post.sql", store)


def git(project, *arguments):
    who = ("-c", "user.name=Post", "-c", "user.email=post@example.org", "-c", "protocol.file.allow=always")
    done = project.run("git", *who, *arguments)
    assert done.code == 0, done.out
    return done.out


def commit(project, *edits):
    for edit in edits:
        project.edit(*edit)
    if not (project.folder / ".git").exists():
        git(project, "init", "--quiet", "--initial-branch=main")
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--allow-empty", "--message=A release")
    return project


def post(folder):
    """Its files, with no history yet."""
    shutil.copytree(TOY / "post", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    return Project(folder).write(".gitignore", "__pycache__\nsimmatrix-results\n")


def changed(folder, change):
    return commit(commit(post(folder), *change.before), *change.edits)


def upgrades(project, *options, env=None):
    return project.generate().behave("--tags=@survives-upgrades", *options, env=env)
