import pytest

from helpers.formats import LFS_POINTER, RESAVED, file_of, reported
from runlake.transforms.formats import limits
from runlake.transforms.formats.text import LOST, decode_head, finished_lines, read_text, report_line

LOG = "Start training!\nEpisode: 1, Reward: 12.5\n\nEpisode: 2, Reward: -3\n"


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_text_reads_the_same(way):
    file = file_of(RESAVED[way](LOG + "环境 é\n"))
    assert read_text(file) == decode_head(file.content) == LOG + "环境 é\n"
    assert file.problems == []


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1252", "Résultats de l'été"), ("gbk", "开始训练，环境和算法的参数"), ("cp1251", "Результаты обучения агента")],  # noqa: RUF001
)
def test_a_legacy_code_page_is_decoded_and_named(encoding, words):
    text = words + "\n" + LOG * 200
    file = file_of(text.encode(encoding))
    assert read_text(file) == text
    assert [(problem.code, problem.severity) for problem in file.problems] == [("encoding", "info")]


@pytest.mark.parametrize("encoding", ["gbk", "cp1251"])
def test_a_wrong_guess_at_a_few_letters_changes_no_number(encoding):
    file = file_of((LOG * 200 + "Результат: 12.5\n").encode(encoding))
    text = read_text(file)
    assert (text.startswith(LOG * 200), text.endswith(": 12.5\n"), reported(file)) == (True, True, [("encoding", None)])


@pytest.mark.parametrize("name", ["Taë Môrâ-Moçmâbî", "Mune 👩\u200d💻 ✅", "█▏█▎█▍"])
def test_utf8_with_unusual_letters_is_still_utf8(name):
    text = "algorithm,reward\n" + f"{name},1.5\n" * 6
    file = file_of(text)
    assert (read_text(file), file.problems) == (text, [])


def test_a_cut_character_does_not_change_the_encoding():
    assert read_text(file_of("训练\n训练".encode()[:-1])) == f"训练\n训{LOST}"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (LFS_POINTER, ("lfs_pointer", None)),
        (bytes(range(256)) * 4, ("malformed", None)),
        ("a\n<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> main\n", ("merge_conflict", 2)),
    ],
)
def test_what_is_not_the_text_is_refused(content, problem):
    file = file_of(content)
    assert read_text(file) is None
    assert reported(file) == [problem]


def test_a_binary_head_has_no_text():
    assert decode_head(bytes(range(256)) * 4) == ""


def test_padding_after_a_crash_is_dropped():
    file = file_of(LOG + "\0" * 5000)
    assert read_text(file) == LOG
    assert reported(file) == [("cut_off", 5)]


def test_a_line_broken_by_padding_is_left_out():
    file = file_of("reward 1\nreward 2" + "\0" * 64 + "5\nreward 3\n")
    assert read_text(file) == f"reward 1\n{LOST}\nreward 3\n"
    assert reported(file) == [("bad_line", 2)]


@pytest.mark.parametrize(("fresh", "code"), [(True, "being_written"), (False, "cut_off")])
def test_an_unfinished_line_is_held_back(fresh, code):
    file = file_of("", fresh=fresh)
    assert finished_lines(file, LOG + "Episode: 3, Reward: 1") == LOG
    assert reported(file) == [(code, 5)]


def test_a_reader_can_vouch_for_a_last_line():
    file = file_of("")
    assert finished_lines(file, LOG + "Finish!", lambda line: line.endswith("!")) == LOG + "Finish!"
    assert file.problems == []


def test_problems_are_capped_and_warnings_hide_no_error():
    file = file_of("")
    for line in range(1, 500):
        report_line(file, "odd", "looks odd", line, "warning")
    report_line(file, "bad_line", "is bad", 500)
    most = limits.PROBLEMS_PER_FILE
    assert reported(file)[most - 1 :] == [("odd", most), ("more_problems", most + 1), ("bad_line", 500)]
