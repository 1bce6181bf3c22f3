"""Makes the pictures in docs/images from the support example. It needs gitea, chromium and an emoji font."""

import html
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support import gitea  # noqa: E402
from support.browser import chromium  # noqa: E402
from support.project import Project  # noqa: E402

from ci_eval.report import terminal  # noqa: E402
from ci_eval.store import report_files  # noqa: E402

IMAGES = ROOT / "docs/images"
STYLES = {
    "1": "font-weight:bold",
    "2": "color:#9198a1",
    "31": "color:#ff7b72",
    "32": "color:#3fb950",
    "33": "color:#d29922",
}


def shoot_terminal(page, report, path):
    def styled(line):
        style = ";".join(STYLES.get(code, "") for code in re.findall(r"\x1b\[(\d+)m", line))
        text = html.escape(re.sub(r"\x1b\[\d+m", "", line))
        return f'<span style="{style}">{text}</span>'

    command = "$ BREAK_REFUND_POLICY=1 ci-eval check --tag refunds"
    lines = "\n".join(map(styled, [command, *terminal.render(report_files.read(report)).split("\n")]))
    box = "width:860px;padding:16px;background:#0d1117;color:#e6edf3;font:13px/1.4 monospace;white-space:pre-wrap"
    page.set_content(f'<pre style="{box}">{lines}</pre>')
    page.locator("pre").screenshot(path=path)


def shoot_comment(page, server, project, path):
    project.cli("publish", "report.json", env=server.env(project.root))
    url, _, anchor = server.comments()[0]["html_url"].partition("#")
    page.goto(url)
    page.locator(f"#{anchor} > .content").screenshot(path=path)


def shoot_page(page, project, path):
    page.goto((project.root / "report.html").as_uri())
    page.wait_for_timeout(300)
    page.screenshot(path=path, full_page=True)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        gitea.running(shutil.which("gitea")) as server,
        chromium(shutil.which("chromium")) as browser,
    ):
        project, page = Project(folder), browser.new_page(viewport={"width": 1240, "height": 720})
        shutil.copytree(ROOT / "examples/support", folder, dirs_exist_ok=True)
        broken = {"BREAK_REFUND_POLICY": "1"}
        project.check(None, "--tag", "refunds", env=broken)
        shoot_terminal(page, project.root / "report.json", IMAGES / "terminal.png")

        project.write("evals.yaml", "pass_rate: baseline\n" + project.read("evals.yaml"))
        project.check(None, "--as-baseline", report="main.json")
        for name, env in ("green", {}), ("red", broken):
            project.check(None, "--baseline", "main.json", "--html", "report.html", env=env)
            shoot_comment(page, server, project, IMAGES / f"comment-{name}.png")
            shoot_page(page, project, IMAGES / f"page-{name}.png")
    print(f"Wrote {os.path.relpath(IMAGES)}")


if __name__ == "__main__":
    main()
