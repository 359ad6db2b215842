"""Serves the Studio: its two pages, under a strict content security policy, and its built files."""

import functools
import gzip
import secrets
from collections.abc import Iterable
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from deertrail.errors import not_found

BUNDLE = Path(__file__).with_name("static")

# Not left to `mimetypes`, which on Windows asks the registry and may call a script plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}

# FlowGram adds one fixed style element, and has no way to give it a nonce.
_CANVAS_STYLE = "'sha256-DVMceV7TbLEEWVSxdbUc40t3VhafWH18LZTyONxl0sk='"

_NO_BUNDLE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>deertrail</title>
<style nonce="CSP_NONCE">
  :root { color-scheme: light dark; font: 16px/1.6 system-ui, sans-serif }
  body { max-width: 38rem; margin: 14vh auto; padding: 0 1.5rem }
  pre { padding: .7rem 1rem; border-radius: .5rem; background: #8882; overflow: auto }
</style>
<h1>deertrail is running, without its Studio</h1>
<p>The API and the command line work. The Studio is built with npm while the package is installed, and that did not
happen here. Install Node.js 20.19 or newer. Then run this in a checkout, and reload the page:</p>
<pre>make studio</pre>
<p>If you installed the package with pip, install it again:</p>
<pre>pip install --force-reinstall --no-deps --no-cache-dir .</pre>
<p lang="zh-CN">deertrail 已在运行，但尚未构建 Studio。
请安装 Node.js 20.19 或更新版本，运行上面的命令之一，然后刷新本页。</p>
</html>
"""


def _page(bundle: Path, frame_ancestors: str) -> HTMLResponse:
    index = bundle / "index.html"
    html = index.read_text(encoding="utf-8") if index.is_file() else _NO_BUNDLE
    nonce = secrets.token_urlsafe(16)
    policy = (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}' {_CANVAS_STYLE}; "
        "img-src 'self' blob:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        f"frame-ancestors {frame_ancestors}"
    )
    headers = {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(html.replace("CSP_NONCE", nonce), headers=headers)


@functools.lru_cache(maxsize=64)
def _compressed(file: Path) -> bytes:
    """A file's name holds the hash of its content, so this never goes stale."""
    return gzip.compress(file.read_bytes())


def router(allowed_origins: Iterable[str], bundle: Path = BUNDLE) -> APIRouter:
    """Only `/embed` may be framed, and only by pages of `allowed_origins`."""
    routes = APIRouter(include_in_schema=False)
    embedders = " ".join(allowed_origins) or "'none'"

    @routes.get("/")
    def studio() -> HTMLResponse:
        return _page(bundle, "'none'")

    @routes.get("/embed")
    def embedded() -> HTMLResponse:
        return _page(bundle, embedders)

    @routes.get("/assets/{name}")
    def asset(name: str, request: Request) -> Response:
        file = next((file for file in bundle.glob("assets/*") if file.name == name), None)
        if file is None:
            raise not_found("file", name)
        headers = {
            "Cache-Control": "public, max-age=31536000, immutable",
            "Vary": "Accept-Encoding",
            "X-Content-Type-Options": "nosniff",
        }
        media_type = _MEDIA_TYPES.get(file.suffix, "application/octet-stream")
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            return Response(_compressed(file), media_type=media_type, headers=headers | {"Content-Encoding": "gzip"})
        return Response(file.read_bytes(), media_type=media_type, headers=headers)

    return routes
