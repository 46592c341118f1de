"""MCP tools for an account's public profile and shares. Each returns the same JSON as its REST route."""

from app.web.api import sharing
from app.web.mcp.tool import Tool

_ONLY_IF_ASKED = "This is public, and in the person's name: do it only when they ask, and use their words."

SHARING_TOOLS = (
    Tool(
        name="get_profile",
        title="See the public profile",
        description="Get the account's public profile, and whether it is listed or waits for a moderator.",
        run=sharing.get_profile,
    ),
    Tool(
        name="set_profile",
        title="Make or change the public profile",
        description=(
            "Make the profile that sharing needs, or replace it: a field that is left out is cleared, and"
            f" another handle leaves its followers behind. {_ONLY_IF_ASKED}"
        ),
        run=sharing.set_profile,
        read_only=False,
        destructive=True,
        needs_share=True,
    ),
    Tool(
        name="share_article",
        title="Share an article",
        description=(
            "Share an address, with an optional remark and topics. Sharing it again edits the share; an"
            f" empty remark or list of topics clears that. {_ONLY_IF_ASKED}"
        ),
        run=sharing.share_article,
        read_only=False,
        open_world=True,
        needs_share=True,
    ),
    Tool(
        name="list_my_shares",
        title="List the account's shares",
        description="Get what the account shares, newest first. While a result has a cursor, pass it back.",
        run=sharing.list_shares,
    ),
    Tool(
        name="unshare_article",
        title="Remove a share",
        description="Erase the account's share of an article, with its remark, given any address of it.",
        run=sharing.unshare_article,
        read_only=False,
        destructive=True,
        needs_share=True,
    ),
)
