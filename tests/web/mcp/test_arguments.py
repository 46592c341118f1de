import pytest
from jsonschema import Draft202012Validator

from app.feeds.errors import FeedError
from app.web.mcp.directory_tools import DIRECTORY_TOOLS
from app.web.mcp.feed_tools import ACCOUNT_TOOLS, PREVIEW_TOOL
from app.web.operations import arguments_of, check_arguments

TOOLS = {tool.name: tool for tool in (PREVIEW_TOOL, *DIRECTORY_TOOLS, *ACCOUNT_TOOLS)}
VALUES = [
    "",
    "day",
    "7",
    "\ud800",
    10**30,
    "x" * 2048,
    "x" * 2049,
    -1,
    0,
    1,
    20,
    21,
    100,
    101,
    2.0,
    2.5,
    1e400,
    True,
    [],
    {},
]


@pytest.mark.parametrize("name", TOOLS)
def test_the_check_agrees_with_a_whole_json_schema_validator(name):
    schema, known = TOOLS[name].input_schema, arguments_of(TOOLS[name].run)
    required = dict.fromkeys(schema.get("required", ()), "x")
    calls = [
        required | {argument: value} for argument in [*schema["properties"], "other"] for value in VALUES
    ]
    for arguments in [{}, *calls]:
        if Draft202012Validator(schema).is_valid(arguments):
            assert check_arguments(arguments, known) == arguments
        else:
            with pytest.raises(FeedError):
                check_arguments(arguments, known)


def test_null_is_left_out_and_a_whole_float_is_an_integer():
    result = check_arguments({"limit": 5.0, "cursor": None}, arguments_of(TOOLS["get_web_feed_items"].run))
    assert repr(result) == "{'limit': 5}"


def test_each_problem_is_named_with_its_mend():
    with pytest.raises(FeedError) as refusal:
        check_arguments({"window": "year", "limit": 0}, arguments_of(TOOLS["get_trending_articles"].run))
    assert str(refusal.value) == (
        '"window" is "year"; it must be one of day, week, month.'
        ' "limit" is 0; it must be a whole number from 1 to 100.'
    )


@pytest.mark.parametrize(
    ("tool", "name", "value", "wanted"),
    [
        ("search_directory", "query", "", "a string that is not empty"),
        ("search_directory", "query", 5, "a string"),
        ("search_directory", "query", "x" * 2049, "2,048 characters at most"),
        ("unfollow_web_feed", "feed", 0, "a string, or a whole number, 1 or more"),
    ],
)
def test_the_mend_fits_the_fault(tool, name, value, wanted):
    with pytest.raises(FeedError, match=f"; it must be {wanted}.$"):
        check_arguments({name: value}, arguments_of(TOOLS[tool].run))


@pytest.mark.parametrize("name", TOOLS)
def test_a_tools_schemas_stand_alone(name):
    listing = TOOLS[name].listing()
    assert listing["inputSchema"]["type"] == listing["outputSchema"]["type"] == "object"
    assert "$ref" not in str(listing) and "user_id" not in str(listing)
    assert all({"type", "anyOf"} & rules.keys() for rules in listing["inputSchema"]["properties"].values())
