"""rssnetwork key"""

import click

from app.protocol.article_key import article_key


@click.command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
def command(urls: tuple[str, ...]) -> None:
    """Print each address's articleKey, or - where it has none."""
    for url in urls:
        click.echo(article_key(url) or "-")
