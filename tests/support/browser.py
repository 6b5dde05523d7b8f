"""Opens a page in Chromium, which can reach no host."""

import html
import json
import re
import shutil
import subprocess
import zlib

from tests.support.needs import need


def in_chromium(page, width=1200, is_dark=False):
    """The DOM, and the colour of the top left corner."""
    shot = page.with_name("page.png")
    command = [need(shutil.which("chromium"), "chromium"), "--headless", "--no-sandbox", "--disable-gpu"]
    command += [f"--user-data-dir={page.parent / 'profile'}", "--disable-background-networking", "--no-first-run"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--screenshot={shot}", "--dump-dom", page.as_uri()]
    command += [f"--window-size={width},800", f"--blink-settings=preferredColorScheme={int(not is_dark)}"]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    pixels = zlib.decompressobj().decompress(shot.read_bytes().partition(b"IDAT")[2], 4)
    return dom, pixels[1:].hex()


def measured(page, script, **options):
    """What the script returns, in a copy of the page that allows scripts."""
    copy = page.with_name("measured.html")
    text = re.sub(r"<meta http-equiv.*", "", page.read_text())
    copy.write_text(f"{text}<script>document.title = JSON.stringify((() => {{{script}}})())</script>")
    return json.loads(html.unescape(re.search(r"<title>(.*?)</title>", in_chromium(copy, **options)[0])[1]))
