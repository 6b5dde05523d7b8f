"""Makes the manual's pictures that come from the product: the README's failure page, and the aviary's graph.

It needs Chromium. docs/pictures/claim.svg is drawn by hand.
"""

import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "docs/pictures"


def failure(folder: Path) -> None:
    for name, text in re.findall(r"(?s)`([\w.]+)`:\n\n```\w+\n(.*?)```", (ROOT / "README.md").read_text()):
        (folder / name).write_text(text)
    subprocess.run(["simmatrix", "generate"], cwd=folder, check=True)
    subprocess.run(["simmatrix", "run"], cwd=folder, check=False)
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", f"--user-data-dir={folder / 'profile'}"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1120,778"]
    page = folder / "simmatrix-results/report.html"
    subprocess.run([*browser, f"--screenshot={PICTURES / 'failure.png'}", page.as_uri()], check=True)


def graph(folder: Path) -> None:
    subprocess.run(["simmatrix", "run", "--tags=@healthy", f"--out={folder / 'aviary'}"], cwd=ROOT, check=True)
    page = (folder / "aviary/report.html").read_text()
    (width, height, shapes), *_ = re.findall(r'(?s)id="fleet">.*?viewBox="0 0 (\d+) (\d+)".*?>(.*?)</svg>', page)
    colours, rules = re.findall(r"(?s):root {.*?}", page)[0], re.findall(r"(?m)^svg \.(?:box|arrow|middle).*", page)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif">',
        f"<style>{colours} text {{ font-size: 13px; }} {' '.join(rules)}</style>",
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
        *re.findall(r"<marker.*</marker>", page),
    ]
    (PICTURES / "aviary.svg").write_text("\n".join([*parts, shapes.strip(), "</svg>\n"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        failure(Path(temporary))
        graph(Path(temporary))
