from xml.etree import ElementTree

from support.project import OK, case, manifest


def test_class_for_jenkins_and_file_for_gitlab(project):
    project.write(".git/HEAD", "")
    project.write("bot/evals/shop.evals.yaml", manifest(case("a", "ok", OK), target={"python": "../../agent.py:echo"}))
    assert project.cli("check", "--junit", "a.xml", cwd=project.root / "bot").code == 0
    test = ElementTree.parse(project.root / "bot/a.xml").find(".//testcase")
    assert (test.get("classname"), test.get("file")) == ("evals.shop_evals", "bot/evals/shop.evals.yaml")
