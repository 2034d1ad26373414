"""The live page. Its files hold no data, so they are served without the token."""

from importlib.resources import files

from aiohttp import web

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def page_routes() -> list[web.RouteDef]:
    found = {
        "/" if file.name == "index.html" else f"/static/{file.name}": (file.read_bytes(), kind)
        for folder in (files("tickstate") / "assets", files(__name__))
        for file in folder.iterdir()
        if (kind := _TYPES.get(file.name.rpartition(".")[2]))
    }

    async def send(request: web.Request) -> web.Response:
        body, kind = found[request.path]
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return [web.get(path, send) for path in found]
