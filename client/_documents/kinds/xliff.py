"""XLIFF 1.2 and 2. A unit without a target gets one, in a state that asks for a review."""

import re
from collections import Counter
from collections.abc import Iterator

from t2x.client._documents import xml_tree
from t2x.client._documents.markup import Mark, Role, Text, marks_of, paired, spelled
from t2x.client._documents.messages import Dialect, message_passage
from t2x.client._documents.passages import Context, Passage, UnfitError, replacement
from t2x.client._documents.xml_tree import Element, with_attribute

# Codes that stand alone, but come in pairs.
_STARTS, _ENDS = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")


def passages(text: str, context: Context) -> Iterator[Passage]:
    root = xml_tree.parse(text, "xliff")
    holders, attribute, language = list(root.children("file")), "target-language", context.target_lang
    if root.attributes.get("version", "").startswith("2"):
        # It is required once there is a target, and "und" is the tag for an unknown language.
        holders, attribute, language = [root], "trgLang", language or "und"
    for holder in holders:
        if language and not holder.attributes.get(attribute):
            tag = with_attribute(holder.start_tag, attribute, language)
            yield replacement(holder.start, holder.inner_start, tag)
    for unit in _units(root, True):
        target, source = unit.child("target"), unit.child("seg-source") or unit.child("source")
        if source and (not target or _is_empty(target)):
            yield _passage(unit, source, target, context.target_lang)


def _is_empty(element: Element) -> bool:
    """A tool that segments the source leaves an empty <mrk> in the target for each segment."""
    return all(
        item.name == "mrk" and _is_empty(item) if isinstance(item, Element) else not spelled([item]).strip()
        for item in element.content
    )


def _units(element: Element, translates: bool) -> Iterator[Element]:
    translates = element.attributes.get("translate", "yes" if translates else "no") != "no"
    if element.name in ("trans-unit", "segment") and translates:
        yield element
    for child in element.children("file", "body", "group", "trans-unit", "unit", "segment"):
        yield from _units(child, translates)


def _content(element: Element) -> Text:
    text: Text = []
    kept_from, kept_until = 0, None  # a stretch that <sm translate="no"/> starts
    for item in element.content:
        if not isinstance(item, Element):
            text += [] if kept_until else [item]
            continue
        facts = item.attributes
        is_kept = facts.get("translate") == "no" or facts.get("mtype") == "protected"
        partner = facts.get("startRef") or facts.get("rid") or facts.get("id", "")
        if kept_until:
            if item.name == "em" and partner == kept_until:
                text.append(Mark(element.document[kept_from : item.end]))
                kept_until = None
        elif item.name == "sm" and is_kept:
            kept_from, kept_until = item.start, partner
        elif item.name in _STARTS + _ENDS:
            text.append(item.whole(Role.OPEN if item.name in _STARTS else Role.CLOSE, f"code {partner}"))
        elif item.name in ("g", "pc", "mrk") and not is_kept:
            text += item.around(_content(item))
        else:
            text.append(item.whole(Role.BREAK if facts.get("ctype") == "lb" else Role.WORD))
    if kept_until:
        text.append(Mark(element.document[kept_from : element.inner_end]))
    return paired(text)


def _passage(unit: Element, source: Element, target: Element | None, language: str | None) -> Passage:
    """It runs from the unit's start, which holds the state in XLIFF 2, to the target's end."""
    document, text = unit.document, _content(source)
    tag = target.tag if target else f"{source.prefix}target"
    start_tag, opening = unit.start_tag, re.sub(r"\s*/>$", ">", target.start_tag) if target else f"<{tag}>"
    if unit.name == "segment":
        start_tag = with_attribute(start_tag, "state", "translated")
    else:
        opening = with_attribute(opening, "state", "needs-review-translation")
    for name, value in source.attributes.items():
        if name.startswith(("xmlns", "xml:space")):  # the codes and the spaces depend on these
            opening = with_attribute(opening, name, value)
    before = document[unit.inner_start : source.start]
    indent = before[len(before.rstrip()) :]
    between = document[unit.inner_start : target.start] if target else before + source.source + indent

    def write(translation: Text) -> str:
        if Counter(marks_of(translation)) != Counter(marks_of(text)):
            raise UnfitError("The ICU message's branches would each need a copy of an inline code.")
        return f"{start_tag}{between}{opening}{spelled(translation, xml_tree.escape)}</{tag}>"

    dialect = Dialect(language=None if marks_of(text) else language)  # a new branch would repeat a code
    return message_passage(unit.start, (target or source).end, text, write, dialect, adds=True)
