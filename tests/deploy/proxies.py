"""The examples in deploy/, changed only in their paths and ports, and a client that speaks to them."""

import os
import shutil
import socket
import ssl
from http.client import HTTPConnection
from pathlib import Path

import trustme

from tests.processes import PATIENCE, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
HOST = "hub.example.org"


def find_program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


def every_program(name):
    """Each distinct one on the path, since versions differ in the configuration that they take."""
    found = (shutil.which(name, path=folder) for folder in (*os.get_exec_path(), "/usr/sbin"))
    return sorted({os.path.realpath(path) for path in found if path})


class Proxy:
    def __init__(self, folder, hub_port):
        self.folder, self.hub_port, self.port = folder, hub_port, free_port()
        self.export = folder / "export"
        authority, self.tls = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(self.tls)
        self.ca_bundle = folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_bundle)
        certificate = authority.issue_cert(HOST)
        certificate.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
        certificate.private_key_pem.write_to_path(folder / "privkey.pem")

    def nginx(self, program):
        """Returns the command."""
        example = self._adapted(
            "nginx.conf",
            {
                "listen 80;": f"listen 127.0.0.1:{free_port()};",
                "listen 443 ": f"listen 127.0.0.1:{self.port} ",
                "listen [::]": "# ",
                "/var/log/nginx/error.log": "stderr",
                f"/etc/letsencrypt/live/{HOST}": self.folder,
            },
        )
        return self._nginx(example, program)

    def nginx_beside(self, upstream, lines):
        """A reader's own server block, with some lines added."""
        tls = f"ssl_certificate {self.folder}/fullchain.pem; ssl_certificate_key {self.folder}/privkey.pem;"
        reader = f"location / {{ proxy_pass {upstream}; }} location ~ /\\. {{ deny all; }}"
        return self._nginx(f"server {{ listen 127.0.0.1:{self.port} ssl; {tls} {reader}\n{lines} }}")

    def _nginx(self, example, program=None):
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        paths = " ".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {self.folder}/pid; error_log stderr; events {{}}\n"
            f"http {{ include /etc/nginx/mime.types; access_log off; {paths}\n{example} }}"
        )
        return program or find_program("nginx"), "-e", "stderr", "-c", self.folder / "nginx.conf"

    def caddy(self, program):
        """Returns the command."""
        tls = f"tls {self.folder}/fullchain.pem {self.folder}/privkey.pem"
        example = self._adapted(
            "Caddyfile",
            {
                "\n{\n": "\n{\nadmin off\nauto_https off\n",  # so it asks nobody for a certificate
                f"{HOST} {{": f"{HOST}:{self.port} {{\nbind 127.0.0.1\n{tls}",
            },
        )
        (self.folder / "Caddyfile").write_text(example)
        homes = (f"XDG_{kind}_HOME={self.folder}" for kind in ("CONFIG", "DATA"))
        return "env", *homes, program, "run", "--config", self.folder / "Caddyfile"

    def connect(self, caller="127.0.0.1"):
        plain = socket.create_connection(("127.0.0.1", self.port), PATIENCE, source_address=(caller, 0))
        return self.tls.wrap_socket(plain, server_hostname=HOST)

    def ask(self, path, method="GET", body=None, caller="127.0.0.1", **headers):
        """None while nothing listens. In a header's name, `_` stands for `-`."""
        connection = HTTPConnection(HOST)
        try:
            connection.sock = self.connect(caller)
        except ConnectionRefusedError:
            return None
        connection.request(
            method, path, body, {name.replace("_", "-"): text for name, text in headers.items()}
        )
        response = connection.getresponse()
        response.data = response.read()
        connection.close()
        return response

    def _adapted(self, name, changes):
        text = (DEPLOY / name).read_text()
        common = {"127.0.0.1:8000": f"127.0.0.1:{self.hub_port}", "/var/www/rssnetwork": self.export}
        for old, new in (changes | common).items():
            assert old in text
            text = text.replace(old, str(new))
        return text
