"""HTML as a tree of elements, so that a user's text can only ever be text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from cyclometry.report.palette import colour_of

Content = Element | str | None


def tag(name: str, *children: Content, **attributes: str) -> Element:
    """`name` may carry classes, as in "p.note". In an attribute's name, _ stands for -."""
    name, *classes = name.split(".")
    element = Element(name, {key.replace("_", "-"): value for key, value in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def as_html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def swatch(measure: str) -> Element:
    return tag("span.swatch", style=f"background:{colour_of(measure)}")


def badge(verdict: str) -> Element:
    return tag(f"span.badge.{verdict}", verdict)


def table(
    title: str,
    header: Sequence[Content],
    rows: Iterable[Sequence[Content]],
    kinds: str,
    note: str = "",
    folded: bool = True,
) -> Element:
    """`kinds` has a letter for each column: t for text, n for a number, w for words that may wrap."""

    def line(cell: str, contents: Sequence[Content]) -> Element:
        return tag(
            "tr", *(tag(f"{cell}.{kind}", content) for kind, content in zip(kinds, contents, strict=True))
        )

    body = tag("table", tag("thead", line("th", header)), tag("tbody", *(line("td", row) for row in rows)))
    shown = {} if folded else {"open": ""}
    return tag(
        "details.card",
        tag("summary", title),
        tag("p.caption", note) if note else None,
        tag("div.scroll", body),
        **shown,
    )
