import pytest
from support import gitea
from support.project import OK, case, manifest, program


@pytest.mark.parametrize("scopes", [("write:issue", "read:repository", "read:user"), ("write:issue",)], ids=len)
def test_one_comment_goes_from_red_to_green(project, scopes):
    with gitea.running(program("gitea")) as server:
        env, seen = server.env(project.root, scopes), []
        for reply in "no", "ok":
            project.check(manifest(case("a", reply, OK)))
            assert "::warning" not in project.cli("publish", "report.json", env=env).stdout
            seen += server.comments()
    assert [comment["body"].split("\n")[1] for comment in seen] == [
        "### ❌ Failed: 1 of 1 case",
        "### ✅ Passed: 1 case",
    ]
    # A token that cannot say whose it is posts anew, and then removes its old comment.
    assert (seen[0]["id"] == seen[1]["id"]) == ("read:user" in scopes)
