"""Puts the page together as one document, whose policy admits only its own script and style."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from cutline.model.display import Section, printable
from cutline.protocol.queries import Document

_PANEL_SCRIPTS = ("summary.js", "parts.js", "rules.js", "moves.js")
_SCRIPTS = ("elements.js", "chart.js", *_PANEL_SCRIPTS, "page.js")
_BACKTEST_SCRIPTS = ("elements.js", "chart.js", "backtest.js")


def render_page(report: Document | None = None) -> bytes:
    """The live page or, given a report to hold, one that may connect to nothing."""
    return _render("cutline", "page.html", _SCRIPTS, report)


def render_backtest(report: Document) -> bytes:
    return _render("cutline backtest", "backtest.html", _BACKTEST_SCRIPTS, report)


def render_tables(title: str, sections: Iterable[Section]) -> bytes:
    """A page with no script."""
    style = _asset("page.css")
    policy = f"default-src 'none'; style-src {_digest(style)}; img-src data:; base-uri 'none'"
    content = {"title": escape(title), "sections": "\n".join(map(_section, sections))}
    return _document("tables.html", policy=policy, style=style, **content)


def _section(section: Section) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(printable(x))}</{tag}>' for x in cells)}</tr>"

    body = "\n".join(row("td", cells) for cells in section.rows)
    return (
        f'<section class="wide"><div class="heading"><h2>{escape(section.title)}</h2>'
        f'<span class="muted">{escape(section.note)}</span></div><div class="scroll"><table>'
        f"<thead>{row('th', section.header)}</thead><tbody>{body}</tbody></table></div></section>"
    )


def _render(title: str, body: str, scripts: tuple[str, ...], report: Document | None) -> bytes:
    script, style = "\n".join(map(_asset, scripts)), _asset("page.css")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if report is None:
        policy += "; connect-src 'self'"
    # With no "<" in it, no id can end the element that holds the data.
    data = msgspec.json.encode(report).decode().replace("<", "\\u003c")
    return _document(body, title=title, policy=policy, style=style, script=script, data=data)


def _document(body: str, **fields: str) -> bytes:
    return Template(_asset("head.html") + _asset(body)).substitute(fields).encode()


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
