from html import escape

import pytest

from app.parsing.model import MAX_EXCERPT, MAX_HEADLINE
from tests.parsing.documents import atom, card, described, item, rss

PHOTO = "https://journal.example/photo.jpg"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It&amp;#8217;s  \n high", "It’s high"),
        ("Salt &amp;amp;amp; sand", "Salt & sand"),
        ("<![CDATA[<em>Very</em> high]]>", "Very high"),
        ("<b>Very</b> high", "Very high"),
        ("&amp;lt;b&amp;gt;Very&amp;lt;/b&amp;gt; high", "Very high"),
        ("High&lt;br>tide", "High tide"),
        ("Why &lt;br> and &lt;div> are not Vec&lt;T>", "Why <br> and <div> are not Vec<T>"),
        ("AT&amp;T: a&lt;b, c>d", "AT&T: a<b, c>d"),
        ("Safe\u202e name\u200b", "Safe name"),
    ],
)
def test_titles(written, shown):
    assert card(rss(item(title=written))).title == shown


@pytest.mark.parametrize(("kind", "shown"), [("text", "A <b>tag</b>"), ("html", "A tag")])
def test_atom_says_how_a_title_is_meant(kind, shown):
    assert card(atom(f'<entry><title type="{kind}">A &lt;b>tag&lt;/b></title></entry>')).title == shown


def test_a_long_title_is_clipped():
    assert card(rss(item(title="x" * 999))).title == "x" * (MAX_HEADLINE - 1) + "…"


@pytest.mark.parametrize(
    ("inside", "title", "excerpt"),
    [
        ("<description>Just a note.</description>", "Just a note.", None),
        (
            f"<description>Mr. Gull came back today. He{' ate' * 30}</description>",
            "Mr. Gull came back today.",
            f"Mr. Gull came back today. He{' ate' * 30}",
        ),
        ("<link>https://www.journal.example/7/</link>", "journal.example/7", None),
    ],
)
def test_an_untitled_item(inside, title, excerpt):
    note = card(rss(f"<item>{inside}</item>"))
    assert (note.title, note.excerpt) == (title, excerpt)


@pytest.mark.parametrize(
    ("html", "excerpt"),
    [
        ("<h1>Sea</h1><ul><li>salt<li>sand</ul>un<i>der</i>tow", "Sea salt sand undertow"),
        ("<style>p{}</style><!-- <p>no --><script>a<b</script>Text<iframe>no</iframe>", "Text"),
        ("<p>Text<script>never closed", "Text"),
        ('<figure><figcaption>Credit</figcaption></figure><p title="a>b">Text', "Text"),
        ('<div style="display: none">Preview</div><p>Text</p>', "Text"),
        ("<p>Write <code>&lt;p&gt;&amp;amp;</code></p>", "Write <p>&amp;"),
        ("&lt;p&gt;Escaped twice&lt;/p&gt;", "Escaped twice"),
        ("List<String> or 1 < 2 <ada@journal.example>", "List<String> or 1 < 2 <ada@journal.example>"),
        ('[caption id="1"]<img src=x>[/caption]Text', "Text"),
        ("It began [&#8230;]", "It began…"),
        ('It ended. <a href="/">Continue reading <span>Tides</span> &rarr;</a>', "It ended."),
        ("Buy less. Read more books.", "Buy less. Read more books."),
        (
            f"<p>{'sea ' * 65}end.</p><p>The post <a href=/>Tides</a> appeared first on <a href=/>J</a>.</p>",
            f"{'sea ' * 65}end.",
        ),
        (f"{'<p> </p>' * 2000}{' ' * 9000}Late", "Late"),
        ("<p>&nbsp;</p>...", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_excerpts(html, excerpt):
    assert card(described(html)).excerpt == excerpt


@pytest.mark.parametrize("padding", range(0, 40, 3))
def test_an_excerpt_is_cut_at_a_word(padding):
    excerpt = card(described(f"<p>{' ' * padding}{'caf&eacute; ' * 200}</p>")).excerpt
    assert MAX_EXCERPT - 10 < len(excerpt) <= MAX_EXCERPT
    assert set(excerpt.removesuffix("…").split()) == {"café"}


def test_text_without_spaces_is_cut_anywhere():
    assert card(described("潮" * 400)).excerpt == "潮" * (MAX_EXCERPT - 1) + "…"


@pytest.mark.parametrize(("summary", "excerpt"), [("Short", "Short"), (" ", "Whole"), ("Tides", "Whole")])
def test_the_summary_comes_before_the_article_if_it_says_anything(summary, excerpt):
    both = f"<content:encoded>Whole</content:encoded><description>{summary}</description>"
    assert card(rss(item(both))).excerpt == excerpt


@pytest.mark.parametrize(
    "decoy",
    [
        '<img src="https://a.example/a.gif" height="1px">',
        '<img src="https://a.example/a.gif" style="display:none">',
        '<img src="https://pixel.wp.com/b.gif?x=1">',
        '<img src="https://a.example/img/spacer.gif">',
        '<img src="https://a.example/twitter_icon.png">',
        '<img src="https://a.example/1f30a.png" class="wp-smiley">',
        '<img src="http://a.example/plain.jpg">',
        '<img src="data:image/gif;base64,R0lG">',
        '<!-- <img src="https://a.example/old.jpg"> -->',
    ],
)
def test_what_is_no_picture_is_passed_over(decoy):
    assert card(described(f"{decoy}{'word ' * 200}<IMG SRC={PHOTO}>")).image_url == PHOTO


@pytest.mark.parametrize(
    "inside",
    [
        f'<enclosure url="{PHOTO}" type="image/jpeg"/>',
        f'<itunes:image href="{PHOTO}"/>',
        f'<media:content url="/s.jpg" width="140"/><media:content url="{PHOTO}" width="700"/>',
        f'<media:content url="/a.swf"><media:thumbnail url="{PHOTO}"/></media:content>',
        f"<description>{escape('<img src=//journal.example/photo.jpg>')}</description>",
        f"<description>{escape('<img src=/wait.png data-src=photo.jpg>')}</description>",
        f'<description><p><img src="{PHOTO}"/></p></description>',
    ],
)
def test_where_images_come_from(inside):
    illustrated = card(rss(item(inside)))
    assert (illustrated.image_url, illustrated.enclosure) == (PHOTO, None)


@pytest.mark.parametrize(
    ("inside", "url"),
    [
        ("<link> tides </link>", "https://journal.example/posts/tides"),
        ("<link><![CDATA[/?a=1&amp;b=2]]></link>", "https://journal.example/?a=1&b=2"),
        ("<link>www.other.example/a</link>", "https://www.other.example/a"),
        ("<link>https://ada:secret@journal.example/</link>", "https://journal.example/"),
        ('<atom:link rel="replies" href="/c"/><atom:link href="/a"/>', "https://journal.example/a"),
        ("<guid>https://journal.example/7</guid>", "https://journal.example/7"),
        ('<guid isPermaLink="false">https://journal.example/7</guid>', None),
        ("<guid>7</guid>", None),
        ("<link> Java\nScript:go()</link>", None),
        (f"<link>/{'a' * 2048}</link>", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_links(inside, url):
    assert card(rss(f"<item><title>Tides</title>{inside}</item>")).url == url


def test_xml_base_nests_and_reaches_into_articles():
    content = '<content type="html" xml:base="i/">&lt;img src="p.png"></content>'
    post = card(atom(f'<entry xml:base="sea/"><link href="a"/>{content}</entry>', 'xml:base="/2026/"'))
    assert post.url == "https://journal.example/2026/sea/a"
    assert post.image_url == "https://journal.example/2026/sea/i/p.png"


@pytest.mark.parametrize(
    ("inside", "author"),
    [
        ("<author>ada@journal.example (Ada L.)</author>", "Ada L."),
        ("<author>Ada &lt;ada@journal.example></author>", "Ada"),
        ("<author>ada@journal.example</author>", None),
        ("<dc:creator>Ada</dc:creator><dc:creator>Bo</dc:creator><dc:creator>Ada</dc:creator>", "Ada, Bo"),
        ("<dc:creator>@ada@social.example</dc:creator>", "@ada@social.example"),
    ],
)
def test_authors(inside, author):
    assert card(rss(item(inside))).author == author


@pytest.mark.parametrize(
    ("image", "text"),
    [
        ('<img src="/2764.png" alt="❤" class="wp-smiley" style="height: 1em" />', "❤"),
        ('<img src="/a.png" alt="&#x1f44d;&#x1f3fd;"><img src="/b.png" alt="1️⃣">', "👍🏽1️⃣"),
        ('<img src="/a.png" alt="‼" class="emoji">', "‼"),
        ('<img src="/heart.png" alt=":heart:" class="emoji">', ":heart:"),
        ('<img src="/loaf.jpg" alt="A loaf ❤">', ""),
        ('<img src="/loaf.jpg" alt="1">', ""),
        ('<img src="/a.png" alt class="emoji">', ""),
    ],
)
def test_an_emoji_drawn_as_an_image_stays_in_the_text(image, text):
    words = f"<![CDATA[We {image} rye]]>"
    found = card(rss(item(f"<description>{words} bread.</description>", title=words)))
    expected = " ".join(f"We {text} rye".split())
    assert (found.title, found.excerpt) == (expected, f"{expected} bread.")
