"""Noting which articles need adding up again. The note commits with the change, so a crash loses none."""

from sqlalchemy import Select, exists, insert, select
from sqlalchemy.orm import Session

from app.models.directory import UnsettledArticle


def unsettle(session: Session, article_ids: Select[int]) -> None:
    noted = exists().where(UnsettledArticle.article_id == article_ids.selected_columns[0])
    session.execute(
        insert(UnsettledArticle).from_select(["article_id"], article_ids.where(~noted).distinct())
    )


def any_unsettled(session: Session) -> bool:
    return session.scalar(select(UnsettledArticle.article_id).limit(1)) is not None
