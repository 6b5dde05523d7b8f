"""The inn, and the defects that tests plant in it."""

import shutil

from tests.support.projects import TOY, Project

DEFECTS = {
    "refunds twice": ("AND status = 'paid'", "AND status IN ('paid', 'cancelled')"),
    "cuts off a cent": ("round(order", "int(order"),
    "needs a phone": ('order.get("phone")', 'order["phone"]'),
    "drops accents": ('order["guest"],', 'order["guest"].encode("ascii", "ignore").decode(),'),
    "lets a paid one expire": ("WHERE status = 'held' AND until <=", "WHERE status IN ('held', 'paid') AND until <="),
    "has two deliveries": ("max_deliver=-1", "max_deliver=2"),
    "keeps holds in memory": (
        "WHERE status = 'held' AND until <= datetime('now')\")",
        "WHERE status = 'held' AND until <= datetime('now') AND until >= datetime(?, '+10 minutes')\", [STARTED])",
    ),
}
STARTED = "STARTED = sqlite3.connect(':memory:').execute('SELECT datetime()').fetchone()[0]\n\n\ndef connect"


def inn(folder, *defects):
    project = Project(shutil.copytree(TOY / "inn", folder, dirs_exist_ok=True))
    for defect in defects:
        project.edit("inn.py", *DEFECTS[defect])
    return project.edit("inn.py", "def connect", STARTED) if "keeps holds in memory" in defects else project


def mended(project):
    shutil.copy(TOY / "inn/inn.py", project.folder)
    return project
