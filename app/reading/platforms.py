"""Feeds of the large platforms, whose pages name none or may not be searched."""

import re

_YOUTUBE = r"(?:www\.|m\.|music\.)?youtube\.com"
_VIDEOS = "www.youtube.com/feeds/videos.xml"
_REDDIT = r"(?:www\.|old\.|new\.|m\.)?reddit\.com"
_GITHUB = r"(?:www\.)?github\.com/([\w.-]++/[\w.-]++)"
_END = r"/?(?:\?.*)?"

# An address that people paste, less its scheme, and its feed.
_FEEDS = {
    # A list whose id starts with RD is a mix, made up for one viewer.
    rf"{_YOUTUBE}/(?:playlist|watch)\?(?:.*&)?list=(?!RD)([\w-]++)(?:&.*)?": rf"{_VIDEOS}?playlist_id=\1",
    rf"{_YOUTUBE}/channel/([\w-]++)(?:/\w++)?{_END}": rf"{_VIDEOS}?channel_id=\1",
    rf"{_REDDIT}/r/([\w+]++)/top/?\?(?:.*&)?t=(\w++)(?:&.*)?": r"www.reddit.com/r/\1/top/.rss?t=\2",
    rf"{_REDDIT}/r/([\w+]++(?:/(?:hot|new|rising|top))?){_END}": r"www.reddit.com/r/\1/.rss",
    rf"{_REDDIT}/u(?:ser)?/([\w-]++){_END}": r"www.reddit.com/user/\1/.rss",
    rf"{_GITHUB}/releases(?:/latest|/tag/[^?]++)?{_END}": r"github.com/\1/releases.atom",
    rf"{_GITHUB}/tags{_END}": r"github.com/\1/tags.atom",
    rf"(?:www\.)?medium\.com/(?!feed\b)(tag/[\w%-]++|@[\w.-]++|[\w-]++){_END}": r"medium.com/feed/\1",
    rf"(?!www\.)([\w-]++)\.medium\.com{_END}": r"\1.medium.com/feed",
    rf"bsky\.app/profile/([\w.:-]++){_END}": r"bsky.app/profile/\1/rss",
}


def platform_feed(href: str) -> str:
    """The feed that an address stands for, else the address itself."""
    for pasted, feed in _FEEDS.items():
        if match := re.fullmatch(f"https://{pasted}", href):
            return match.expand(f"https://{feed}")
    return href
