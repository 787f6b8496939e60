"""The list of problem codes is whole, and its page is up to date."""

import ast
import runpy
from collections import defaultdict

import pytest

from helpers.lake import ROOT
from runlake.transforms.model import problems

LISTED = [code for meanings in problems.CODES.values() for code in meanings]


def places_of_code(nodes):
    """Return, for the name of each function or class that takes a `code`, its place among the arguments."""
    places = defaultdict(set)
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names = [argument.arg for argument in node.args.args if argument.arg != "self"]
        elif isinstance(node, ast.ClassDef):
            names = [field.target.id for field in node.body if isinstance(field, ast.AnnAssign)]
        else:
            continue
        if "code" in names and node.name != "has_problem":
            places[node.name].add(names.index("code"))
    return places


def given_as_code(node, places):
    """Return the expressions that a call, a row written as a dictionary or a batch's verdict gives as its code."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in places:
            by_place = [argument for place, argument in enumerate(node.args) if place in places[name]]
            return by_place + [keyword.value for keyword in node.keywords if keyword.arg == "code"]
        case ast.Dict(keys=keys, values=values):
            return [value for key, value in zip(keys, values, strict=True) if getattr(key, "value", None) == "code"]
        case ast.Assign(targets=[ast.Name(id="verdict")], value=ast.Tuple(elts=[code, _])):
            return [code]
    return []


def reported_codes():
    files = [file for folder in ("transforms", "flows") for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    places = places_of_code(nodes)
    for node in nodes:
        for given in given_as_code(node, places):
            match given:
                case ast.Constant(value=str(code)):
                    yield code
                case ast.Name(id=constant) if constant.isupper():
                    yield getattr(problems, constant)


@pytest.mark.slow
def test_the_list_has_each_reported_code_once_and_no_other():
    assert sorted(LISTED) == sorted(set(reported_codes()))


def test_the_page_of_codes_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "write_problems.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/write_problems.py"
