"""Makes home.png, which shows what `make demo` shows: python docs/images/screenshot.py

It needs chromium-headless-shell, and fonts for every script: fonts-noto-core and fonts-noto-cjk on Debian.
"""

import base64
import shutil
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from werkzeug.serving import make_server

from app.demo.loopback import LoopbackWeb
from app.demo.network import build_network
from app.factory import create_app
from app.settings import PREFIX, load_settings

FOLDER = Path(__file__).parent
HEIGHT, DESKTOP, PHONE = 1040, 1160, 390


def capture(browser: Browser, url: str, width: int, dark: bool = False) -> str:
    size = {"width": width, "height": HEIGHT}
    page = browser.new_page(viewport=size, color_scheme="dark" if dark else "light")
    page.goto(url, wait_until="networkidle")
    return f'<img src="data:image/png;base64,{base64.b64encode(page.screenshot()).decode()}">'


def main() -> None:
    with tempfile.TemporaryDirectory() as name, LoopbackWeb(Path(name)) as web, sync_playwright() as driver:
        environ = web.environ | {f"{PREFIX}DATA_DIR": name, f"{PREFIX}CONTACT": "hello@hub.example"}
        settings = load_settings(environ)
        build_network(web, settings)
        server = make_server("127.0.0.1", 0, create_app(settings), threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        both = capture(browser, site, DESKTOP) + capture(browser, f"{site}/trending", PHONE, dark=True)
        sheet = browser.new_page(viewport={"width": DESKTOP + PHONE, "height": HEIGHT})
        sheet.set_content(f'<body style="margin: 0; display: flex">{both}')
        sheet.screenshot(path=FOLDER / "home.png")


if __name__ == "__main__":
    main()
