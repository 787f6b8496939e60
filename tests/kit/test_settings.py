"""Flattening remembers the settings that it has seen. One run's must not colour another's."""

from runlake.transforms.model.settings import flatten


def test_values_that_python_calls_equal_keep_their_own_text_and_type():
    settings = [flatten({"x": value})["x"] for value in (1, True, 1.0, "1", 0, False, 0.0, -0.0)]
    assert [setting.value for setting in settings] == ["1", "true", "1.0", "1", "0", "false", "0.0", "-0.0"]
    assert [setting.value_type for setting in settings[:4]] == ["int", "bool", "float", "text"]


def test_each_reader_decides_for_itself_what_is_incidental_or_auxiliary():
    values = {"critic": {"gamma": 0.9}}
    marked = flatten(values, incidental=lambda key: key == "critic.gamma", auxiliary=["critic"])["critic.gamma"]
    plain = flatten(values)["critic.gamma"]
    assert (marked.incidental, marked.parameter) == (True, None)
    assert not plain.incidental
    assert plain.parameter is not None
