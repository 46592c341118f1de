"""An OAuth client whose every parameter a test can change."""

from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode, urlsplit

from app.protocol.fields import without_none
from tests.harness import PASSWORD, Visitor
from tests.web.api.contract import HeldClient
from tests.web.sample_site import filled_in, page

CALLBACK = "https://assistant.test/callback"
VERIFIER = "a-verifier-" * 5
CHALLENGE = urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def sign_in_again(site, name):
    visitor = Visitor(site.app.test_client())
    assert visitor.post("/login", name=name, password=PASSWORD).status_code == 303
    return visitor


def register(site, status=201, **changes):
    metadata = {"client_name": "Digest", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    return HeldClient(site).post("/oauth/register", status, json=without_none(**metadata | changes)).json


class App:
    def __init__(self, site, client_id=None, redirect_uri=CALLBACK, **metadata):
        self.http, self.redirect_uri = HeldClient(site), redirect_uri
        self.resource = f"{site.hub.settings.base_url}/me/mcp"
        self.registered = {} if client_id else register(site, redirect_uris=[redirect_uri], **metadata)
        self.id = client_id or self.registered["client_id"]

    def asking(self, **changes):
        usual = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect_uri,
            "scope": "feeds:read feeds:write",
            "state": "a b&c",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": self.resource,
        }
        return without_none(**usual | changes)

    def consent_path(self, **changes):
        return f"/oauth/authorize?{urlencode(self.asking(**changes), doseq=True)}"

    def answer(self, visitor, button="Connect", rights="write", share=None, **changes):
        action, data = filled_in(
            page(visitor, self.consent_path(**changes)), button, rights=rights, **without_none(share=share)
        )
        return visitor.client.post(action, data=data)

    def code(self, visitor, **choices):
        return query_of(self.answer(visitor, **choices).location)["code"]

    def redeem(self, code, status=200, **changes):
        usual = {"code": code, "code_verifier": VERIFIER, "redirect_uri": self.redirect_uri}
        return self.send("token", status, grant_type="authorization_code", **usual | changes)

    def connect(self, visitor, **choices):
        return self.redeem(self.code(visitor, **choices))

    def refresh(self, tokens, status=200, **changes):
        token = tokens["refresh_token"]
        return self.send("token", status, grant_type="refresh_token", refresh_token=token, **changes)

    def send(self, endpoint, status=200, headers=None, **fields):
        data = without_none(**{"client_id": self.id, "resource": self.resource} | fields)
        return self.http.post(f"/oauth/{endpoint}", status, data=data, headers=headers).json

    def rpc(self, tokens, status=200, method="tools/list", **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.http.post("/me/mcp", status, json=message, headers=headers)

    def can_write(self, tokens):
        return not all(
            tool["annotations"]["readOnlyHint"] for tool in self.rpc(tokens).json["result"]["tools"]
        )
