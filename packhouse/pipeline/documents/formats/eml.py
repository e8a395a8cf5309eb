"""Converts an email (.eml) to Markdown: its sender, recipients and date, and then the message."""

import email
import email.policy
from collections.abc import Iterator
from email.message import MIMEPart
from pathlib import Path

from packhouse.errors import DataError
from packhouse.pipeline.documents.formats import html_page
from packhouse.pipeline.documents.markup import Converted, escape_block_marks

_SHOWN_HEADERS = ("From", "To", "Cc", "Date")


def to_markdown(path: Path) -> Converted:
    """Convert an .eml file to Markdown."""
    unread: set[str] = set()
    try:
        message = email.message_from_bytes(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        if not any(name in message for name in (*_SHOWN_HEADERS, "Subject")):
            raise DataError("it has no From, To, Date or Subject line. Save it again as .eml, or `exclude` it.")
        return Converted("\n\n".join(_message(message, unread)), {"title": str(message["Subject"] or "")}, unread)
    except (LookupError, ValueError, RecursionError) as error:
        raise DataError(f"it is damaged ({error}). Save it again as .eml, or `exclude` it.") from None


def _message(message: MIMEPart, unread: set[str], headers: tuple[str, ...] = _SHOWN_HEADERS) -> Iterator[str]:
    yield escape_block_marks("\n".join(f"{name}: {message[name]}" for name in headers if message[name]))
    yield from _content(message, unread)


def _content(part: MIMEPart, unread: set[str]) -> Iterator[str]:
    kind = part.get_content_type()
    if part.defects and (part.get_content_maintype() == "multipart"):
        unread.add("part of a message that is cut short or damaged")
    if kind == "message/rfc822":  # a forwarded message
        yield from _message(part.get_content(), unread, (*_SHOWN_HEADERS, "Subject"))
    elif part.is_multipart():
        children = list(part.iter_parts())
        if kind == "multipart/alternative":  # the plain form of a message shows struck text as if it stood
            richest = part.get_body(("related", "html", "plain"))
            children = children[-1:] if richest is None else [richest]
        for child in children:
            yield from _content(child, unread)
    elif part.is_attachment() or kind not in ("text/plain", "text/html"):
        if not kind.endswith("-signature"):
            unread.add("a picture" if kind.startswith("image/") else "an attachment")
        if part.is_attachment():
            yield f"Attachment: {part.get_filename() or kind}"
    else:
        # Python would read a part that names no charset as ASCII.
        payload = part.get_payload(decode=True)
        text = payload.decode(_charset(part), "replace") if isinstance(payload, bytes) else ""
        if kind == "text/html":
            page = html_page.to_markdown(text)
            unread.update(page.unread)
            yield page.text
        else:
            yield escape_block_marks(text.replace("\r\n", "\n").replace("\n-- \n", "\n\n"))


def _charset(part: MIMEPart) -> str:
    """Return the character set to decode with. Mail programs often name a smaller one than they really use."""
    name = part.get_content_charset("utf-8")
    return {"gb2312": "gb18030", "gbk": "gb18030", "iso-8859-1": "cp1252", "us-ascii": "utf-8"}.get(name, name)
