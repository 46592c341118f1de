"""The database's own full-text index over each searchable table's `terms` column.

Text is folded into terms before it is stored, so both databases only ever split at spaces, and agree.
"""

from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    and_,
    cast,
    column,
    func,
    literal_column,
    or_,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import Session

from app.db.sql import among
from app.models.directory import Article, ArticleTerms, Person, Server

Searchable = type[Server] | type[Person] | type[Article]

_MANY_MATCHES = 10_000
_INDEXED_PREFIX = 2
_MAX_COMPLETIONS = 8
_LAST_CHARACTER = "\U0010ffff"


def terms_model(model: Searchable) -> type[Server] | type[Person] | type[ArticleTerms]:
    """The model that holds these rows' terms, under the same ids."""
    return ArticleTerms if issubclass(model, Article) else model


def has_terms(model: Searchable, terms: Sequence[Sequence[str]]) -> ColumnElement[bool]:
    """Whether a row of `terms_model(model)` matches, tested without the index."""
    stored = " " + terms_model(model).terms
    return and_(*(or_(*(stored.contains(f" {each}") for each in term)) for term in terms))


def newest_matches(session: Session, model: Searchable, terms: Sequence[Sequence[str]]) -> Select[int]:
    """Ids of the rows with a word that begins with a spelling of each term, newest first.

    No spelling may have punctuation.
    """
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return (_sqlite_matches if is_sqlite else _postgres_matches)(session, model, terms)


def _postgres_matches(session: Session, model: Searchable, terms: Sequence[Sequence[str]]) -> Select[int]:
    """A GIN index gives its matches in no order. If they are many, it is quicker to test the newest rows.

    The planner cannot be left to choose. It takes words that are each common to be common together, and if
    they never meet, it splits every row into words.
    """
    indexed = terms_model(model)
    words = func.array_to_tsvector(func.string_to_array(indexed.terms, literal_column("' '", Text)))
    alternatives = (" | ".join(f"'{each}':*" for each in term) for term in terms)
    # The subquery hides the words from the planner, which then expects few matches and uses the index.
    wanted = select(cast(" & ".join(f"({each})" for each in alternatives), TSQUERY)).scalar_subquery()
    from_index = select(indexed.id).where(words.op("@@")(wanted))
    ids = session.connection().scalars(from_index.limit(_MANY_MATCHES)).all()
    newest = select(model.id).order_by(model.id.desc())
    if len(ids) < _MANY_MATCHES:
        return newest.where(among(model.id, ids))
    # As one condition, or each term would lower the planner's estimate until it sorted every row.
    return newest.where(indexed.id == model.id, func.coalesce(has_terms(model, terms), False))


def _sqlite_matches(session: Session, model: Searchable, terms: Sequence[Sequence[str]]) -> Select[int]:
    name = f"{terms_model(model).__tablename__}_fulltext"
    index = table(name, column("rowid"), column(name))
    query = " AND ".join(
        f"({' OR '.join(_prefix_query(session, name, each) for each in term)})" for term in terms
    )
    # The "+ 0" makes the index drive the join.
    found = select(model.id).join_from(index, model, model.id == index.c.rowid + 0)
    return found.where(index.c[name].op("MATCH")(query)).order_by(index.c.rowid.desc())


def _prefix_query(session: Session, index: str, prefix: str) -> str:
    """An FTS5 query for words that begin with `prefix`.

    FTS5 gathers every match of a prefix before it returns one, but streams whole words. So if the prefix has
    few completions, the query lists them.
    """
    if len(prefix) > _INDEXED_PREFIX:
        words = session.scalars(
            text(f"""
                WITH RECURSIVE found(word) AS (
                    SELECT :prefix
                    UNION ALL
                    SELECT (SELECT term FROM {index}_words WHERE term >= word || '!' AND term < :end LIMIT 1)
                    FROM found WHERE word IS NOT NULL
                )
                SELECT word FROM found WHERE word IS NOT NULL LIMIT {_MAX_COMPLETIONS + 1}"""),
            {"prefix": prefix, "end": prefix + _LAST_CHARACTER},
        ).all()
        if len(words) <= _MAX_COMPLETIONS:
            return "(" + " OR ".join(f'"{word}"' for word in words) + ")"
    return f'"{prefix}"*'
