import pytest
from jsonschema import Draft202012Validator

from app.reading.errors import ReadingError
from app.web.mcp.arguments import checked
from app.web.mcp.directory_tools import DIRECTORY_TOOLS
from app.web.mcp.feed_tools import ACCOUNT_TOOLS, PREVIEW_TOOL

TOOLS = {tool.name: tool for tool in (PREVIEW_TOOL, *DIRECTORY_TOOLS, *ACCOUNT_TOOLS)}
VALUES = ["", "day", "7", "x" * 2048, "x" * 2049, -1, 0, 1, 20, 21, 100, 101, 2.0, 2.5, 1e400, True, [], {}]


@pytest.mark.parametrize("name", TOOLS)
def test_the_check_agrees_with_a_whole_json_schema_validator(name):
    schema = TOOLS[name].input_schema
    required = dict.fromkeys(schema.get("required", ()), "x")
    calls = [
        required | {argument: value} for argument in [*schema["properties"], "other"] for value in VALUES
    ]
    for arguments in [{}, *calls]:
        if Draft202012Validator(schema).is_valid(arguments):
            assert checked(arguments, schema) == arguments
        else:
            with pytest.raises(ReadingError):
                checked(arguments, schema)


def test_null_is_left_out_and_a_whole_float_is_an_integer():
    result = checked({"limit": 5.0, "cursor": None}, TOOLS["get_web_feed_items"].input_schema)
    assert repr(result) == "{'limit': 5}"


def test_each_problem_is_named_with_its_mend():
    with pytest.raises(ReadingError) as refusal:
        checked({"window": "year", "limit": 0}, TOOLS["get_trending_articles"].input_schema)
    assert str(refusal.value) == (
        '"window" is "year"; it must be one of day, week, month.'
        ' "limit" is 0; it must be a whole number from 1 to 100.'
    )
