import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import ROOT, case, clean_environment, manifest, program

UV = str(Path(sys.executable).with_name("uv"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_install_outside_the_checkout(tmp_path, source, offline, installer, origin):
    def run(*command, cwd=tmp_path):
        environment = clean_environment() | offline | {"VIRTUAL_ENV": "", "UV_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True)

    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        for command in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t"],
        ):
            run(program("git"), *command, cwd=source)
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    install = (
        [UV, "pip", "install", "--no-index", "--python", "env"]
        if installer == "uv"
        else [sys.executable, "-m", "pip", "--python", "env", "install", "--no-compile"]
    )
    run(*install, package)
    shutil.copytree(source / "examples/support", tmp_path / "support")
    shutil.rmtree(source)

    ci_eval = tmp_path / "env/bin/ci-eval"
    assert run(ci_eval, "check", "support", "--html", "a.html").endswith("Passed: 7 cases\n")
    run(ci_eval, "init")
    assert run(ci_eval, "check").splitlines()[-1].startswith("Passed: 2 cases")


def test_agent_under_python_39_without_ci_eval(project):
    python = program("python3.9")
    if subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("python3.9 does not start")
    project.write("old.py", """
        import dataclasses, sys
        from ci_eval import record_tool_call

        @dataclasses.dataclass
        class Answer:
            minor: int

        async def agent(text, session_id):
            record_tool_call("lookup", {"ids": {1}})
            return Answer(sys.version_info.minor)

        def check(run):
            return sys.version_info.minor == 9
    """)  # fmt: skip
    checks = (
        {"json_path": "minor", "equals": 9},
        {"tool_called": "lookup", "with": {"ids": [1]}},
        {"python": "old:check"},
    )
    project.check(
        manifest(case("passed", "x", *checks), target={"python": "old:agent", "interpreter": python})
    ).assert_ids_are_verdicts()
    assert (
        subprocess.run(
            [python, "-m", "compileall", "-q", shutil.copytree(ROOT / "ci_eval/worker", project.root / "w")]
        ).returncode
        == 0
    )
