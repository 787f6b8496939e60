"""The SQL shell, driven through a real terminal."""

import os
import sys

import pexpect
import pytest

from helpers.lake import TRAINERS
from helpers.results import Lab

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="pexpect needs a Unix terminal")]
UP = "\x1b[A"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("shell"))
    lab.ingest(TRAINERS / "sb3-plain")
    return lab


class Shell:
    def __init__(self, lab, home):
        settings = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"} | settings
        words = ["-m", "runlake", "sql", "-w", str(lab.warehouse)]
        self.terminal = pexpect.spawn(
            sys.executable, words, cwd=lab.results, env=environment, encoding="utf-8", dimensions=(24, 60), timeout=60
        )
        self.greeting = self.until_the_prompt()

    def until_the_prompt(self):
        self.terminal.expect_exact("\x1b[?2004h")  # it asks for pasted text to be marked, once for each prompt
        return self.terminal.before

    def type(self, keys, until):
        self.terminal.send(keys)
        self.terminal.expect_exact(until)

    def ask(self, keys):
        self.type(f"{keys}\r", until="\x1b[?2004l")
        return self.until_the_prompt()

    def leave(self, keys="\x04"):
        self.terminal.send(keys)
        self.terminal.expect(pexpect.EOF)
        self.terminal.close()
        return self.terminal.exitstatus


def test_a_sitting_with_errors_interrupts_completion_and_history(lake, tmp_path):
    files = sorted(lake.folder.rglob("*"))
    shell = Shell(lake, tmp_path)
    assert "Table with name nowhere does not exist" in shell.ask("from nowhere;")
    assert "É;\\nB" in shell.ask("select upper('é;\rb') -- not yet;\r;")

    shell.type("select 6 * 7; select max(hash(range)) from range(10000000000000);\r", until="42\r\n")
    shell.terminal.sendintr()
    assert "Interrupted" in shell.until_the_prompt()
    shell.terminal.send("half a line\x03")
    shell.until_the_prompt()

    shell.ask('create temp table mine as select 1234 as "odd name";')
    for keys, completed in [("leaderb", "oard"), ("run_attr", "ibutes"), ("steps_to_r", "eward"), ("duplic", "ate_of")]:
        shell.type(f"{keys}\t", until=completed)
        shell.terminal.send("\x03")
        shell.until_the_prompt()
    shell.type("select odd\t", until='name"')
    assert "1235" in shell.ask(" + 1 from mine;")

    table = shell.ask("from leaderboard;").splitlines()
    assert max(len(line) for line in table if "\x1b" not in line) <= 60 and "caveat" in "".join(table)
    shell.ask("select 111 * 111;")
    assert shell.leave() == 0

    again = Shell(lake, tmp_path)
    again.type(UP, until="111;")
    assert "12321" in again.ask("")
    assert again.leave("exit\r") == 0
    assert sorted(lake.folder.rglob("*")) == files
    assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("sql_history")] == [0o600]


def test_it_opens_though_the_history_cannot_be_written(lake, tmp_path):
    (tmp_path / "file").touch()
    shell = Shell(lake, tmp_path / "file")
    assert "The history will not be kept" in shell.greeting
    assert "42" in shell.ask("select 6 * 7;")
    assert shell.leave() == 0


def test_without_a_terminal_it_asks_for_a_query(lake):
    done = lake.invoke("sql")
    assert done.returncode == 2 and "needs a terminal" in done.stderr
