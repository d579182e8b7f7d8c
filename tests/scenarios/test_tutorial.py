import re
import shlex

from support import ROOT, simulate


def test_the_tutorials_commands_do_what_it_says(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for name, content in re.findall(r"this as `([\w.]+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(content)
    commands = re.findall(r"^simulate (.*)", text, re.MULTILINE)
    printed = [" ".join(simulate(*shlex.split(command), cwd=tmp_path).stdout.split()) for command in commands]
    expected = [
        "average.yaml",
        "status converged",
        "status inexact",
        "is valid",
        "estimate 19 ",
        "shelf desk",
        "status tracked",
    ]
    for words, output in zip(expected, printed, strict=True):
        assert words in output
    assert (tmp_path / "results/average-2/error.png").exists()
    assert (tmp_path / "results/logger/tracking.png").exists()
