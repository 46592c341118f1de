"""Authlib's authorization server, put together."""

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import InvalidClientError
from authlib.oauth2.rfc9207 import IssuerParameter

from app.accounts.clients import find_client
from app.protocol.fields import JsonObject
from app.web.context import hub, reads
from app.web.oauth.clients import Client, Registration
from app.web.oauth.grants import CodeFlow, Owner, Refresh, Request, Revocation, S256Only


class _Issuer(IssuerParameter):
    def get_issuer(self) -> str:
        return hub().settings.base_url


class Server(AuthorizationServer[Client, Owner]):
    def __init__(self) -> None:
        super().__init__()
        self.register_grant(CodeFlow, [S256Only()])
        self.register_grant(Refresh)
        self.register_endpoint(Registration)
        self.register_endpoint(Revocation)
        self.register_extension(_Issuer())

    def query_client(self, client_id: str) -> Client:
        if found := find_client(reads(), client_id, hub().now()):
            return Client(found)
        # Claude takes a 401 as the sign to register again.
        raise InvalidClientError("The client is unknown or has expired. Register it again.", status_code=401)

    def save_token(self, token: JsonObject, request: Request) -> None:
        """Tokens are stored as they are made."""


SERVER = Server()
