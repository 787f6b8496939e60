"""The files that no reader claimed, though their names promise results. None is opened."""

import re
from collections.abc import Iterator

from runlake.flows.crawl.offering import Offering
from runlake.transforms.kit.name_parts import read_name
from runlake.transforms.model.files import Folder

_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".npy", ".npz", ".pkl", ".pickle", ".mat", ".xlsx", ".parquet", ".h5")
_TEXT_ENDINGS = (".txt", ".log")
_REWARD = re.compile(r"(?<![a-z])(rewards?|returns?|scores?|learning.?curves?)(?![a-z])")
_RESULT = re.compile(r"(?<![a-z])(results?|progress|monitor|metrics|history|evals?|evaluations?|logs?)(?![a-z])")
_SOMETHING_ELSE = re.compile(
    r"summary|compar|config|param|args|setting|loss|table|model|weight|policy|buffer|normali[sz]|requirements|readme"
)
_NO_RESULTS_IN = re.compile(
    r"\..*|tests|test.?data|fixtures|docs?|src|lib|assets|packages|projectsettings|third.?party|vendor|build|configs?"
)
_CODE = (".py", ".cs", ".js", ".cpp")


def passed_over(offering: Offering) -> Iterator[str]:
    """Yield their locations, once the claims are made.

    What lies in a run's folder is taken to be a by-product of that run.
    """
    top: Folder = offering.folder(offering.tree.top)
    folders = [top]
    for folder in folders:
        if not offering.may_have_results_left(folder.location) or offering.is_claimed(folder.location):
            continue
        if folder is not top and "__init__.py" in folder.files:
            continue
        folders += [below for name, below in folder.folders.items() if not _holds_no_results(name, below)]
        for name, file in folder.files.items():
            if file.size and not file.problems and _promises_results(name, file.name, folder.name.lower()):
                yield file.location


def _holds_no_results(name: str, folder: Folder) -> bool:
    is_test_code = name == "test" and any(file.endswith(_CODE) for file in folder.files)
    return is_test_code or _NO_RESULTS_IN.fullmatch(name) is not None


def _promises_results(lower_name: str, name: str, folder: str) -> bool:
    if not lower_name.endswith(_ENDINGS + _TEXT_ENDINGS) or _SOMETHING_ELSE.search(lower_name):
        return False
    if _REWARD.search(lower_name):
        return True
    if lower_name.endswith(_TEXT_ENDINGS):
        return False
    parts = read_name(name.rpartition(".")[0])
    clues = [parts.algorithms, parts.environments, parts.seed is not None, _RESULT.search(lower_name)]
    clues.append(_RESULT.search(folder) or _REWARD.search(folder))
    return sum(map(bool, clues)) >= 2
