"""Clients as Authlib sees them, and their registration (RFC 7591)."""

from dataclasses import dataclass
from hmac import compare_digest

from authlib.oauth2.rfc6749 import ClientMixin, JsonRequest
from authlib.oauth2.rfc7591 import (
    ClientRegistrationEndpoint,
    InvalidClientMetadataError,
    InvalidRedirectURIError,
)

from app.accounts.client_metadata import (
    MAX_METADATA_BYTES,
    ClientError,
    ClientMetadata,
    RedirectUriError,
    is_registered,
    read_metadata,
)
from app.accounts.clients import save_client
from app.accounts.credentials import digest_of
from app.models.accounts import OAuthClient
from app.protocol.fields import JsonObject
from app.web.bodies import parse_json, read_body
from app.web.context import hub
from app.web.oauth.discovery import AUTH_METHODS, GRANT_TYPES
from app.web.oauth.scopes import asks_only_to_read, scope_of


@dataclass
class Client(ClientMixin):
    stored: OAuthClient

    def get_client_id(self) -> str:
        return self.stored.id

    def get_default_redirect_uri(self) -> str:
        """Empty for a client with several, whose requests must name one (RFC 6749, section 3.1.2.3)."""
        first, *others = self.stored.redirect_uris
        return "" if others else first

    def get_allowed_scope(self, scope: str | None) -> str:
        return scope_of(asks_only_to_read(scope))

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return is_registered(redirect_uri, self.stored.redirect_uris)

    def check_client_secret(self, client_secret: str) -> bool:
        return compare_digest(self.stored.secret_digest or "", digest_of(client_secret))

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.stored.secret_digest is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in GRANT_TYPES


class Registration(ClientRegistrationEndpoint[Client]):
    def authenticate_token(self, request: JsonRequest) -> bool:
        """Anyone may register. A client can do nothing until an account consents."""
        return True

    def extract_client_metadata(self, request: JsonRequest) -> JsonObject:
        """Only what the hub keeps, and by the rules that metadata documents are held to."""
        try:
            asked = parse_json(read_body(MAX_METADATA_BYTES))
        except ValueError:
            asked = None
        if not isinstance(asked, dict):
            raise InvalidClientMetadataError("The body must be a JSON object.")
        try:
            metadata = read_metadata(asked)
        except RedirectUriError as error:
            raise InvalidRedirectURIError(str(error)) from error
        except ClientError as error:
            raise InvalidClientMetadataError(str(error)) from error
        method = asked.get("token_endpoint_auth_method") or "client_secret_basic"
        if method not in AUTH_METHODS:
            raise InvalidClientMetadataError(
                f"token_endpoint_auth_method must be one of {', '.join(AUTH_METHODS)}."
            )
        return {
            "client_name": metadata.name,
            "redirect_uris": metadata.redirect_uris,
            "token_endpoint_auth_method": method,
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        }

    def save_client(
        self, client_info: JsonObject, client_metadata: JsonObject, request: JsonRequest
    ) -> Client:
        metadata = ClientMetadata(client_metadata["client_name"], client_metadata["redirect_uris"])
        return Client(
            save_client(hub(), client_info["client_id"], metadata, client_info.get("client_secret"))
        )
