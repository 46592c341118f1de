"""How a view reaches the hub and the database."""

from flask import Flask, current_app
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.base import Base

db = SQLAlchemy(metadata=Base.metadata)


def hub_of(app: Flask) -> Hub:
    found: Hub = app.extensions["hub"]
    return found


def hub() -> Hub:
    return hub_of(current_app)


def reads() -> Session:
    """The request's session, for reading only. Changes go through functions that take the hub."""
    return db.session()


def absolute(path: str) -> str:
    """Built from BASE_URL, never from the Host header."""
    return hub().settings.base_url + path
