"""SubRip and WebVTT subtitles. A sentence is translated whole, and dealt out over its lines and cues."""

import html
import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

from t2x.client._documents.kinds.html import read_entity
from t2x.client._documents.markup import (
    Mark,
    Role,
    Text,
    has_words,
    joined,
    marked,
    marks_of,
    spelled,
    trimmed,
    words_of,
)
from t2x.client._documents.passages import Context, MalformedError, Passage, UnfitError, line_at
from t2x.client._documents.wrapping import deal

_TIME = r"(?:(\d{1,9}):)?(\d\d?):(\d\d?)(?:[.,]\d+)?"
_TIMING = re.compile(rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:\s.*)?")
_SRT_BLOCK = re.compile(r"(?m)^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)*")
# Here a line of spaces, which automatic captions have, ends a block only before another.
_VTT_BLOCK = re.compile(r"(?m)^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*|\n[^\S\n]+$(?!\n(?:NOTE\s|(?:.*\n)?.*-->)))*")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}")
_ENTITY = re.compile(r"&#?\w+;")
_ENDS = re.compile(r"""(?<!\b[DM][rs])(?<!\bMrs)(?<!\bSt)[.!?…。！？؟।]["'”’»」]*$|[\])♪]$""")
_STARTS = re.compile(r"[-–—\[(♪]|>>|[A-Z]{2,}:")  # another speaker, a sound or a song
_LONGEST_PAUSE = 5  # seconds, within a sentence
_MOST_LINES = 12


class _Line(NamedTuple):
    """Without the styling at its edges, which stays where it is."""

    start: int
    end: int
    text: Text
    cue: int
    times: tuple[int, int]  # of the cue, in seconds
    voice: str


def passages(text: str, context: Context) -> Iterator[Passage]:
    is_vtt = text.startswith("WEBVTT")
    if context.kind == "vtt" and not is_vtt:
        raise MalformedError(1, "expected it to start with WEBVTT")
    sentences: list[list[_Line]] = []
    all_lines = list(_lines(text, is_vtt))
    # Where hardly a line ends with a stop, as in lyrics, only capitals show where sentences start.
    has_stops = 10 * sum(bool(_ENDS.search(words_of(line.text))) for line in all_lines) >= len(all_lines)
    for line in all_lines:
        may_go_on = sentences and (has_stops or not words_of(line.text)[:1].isupper())
        if may_go_on and len(sentences[-1]) < _MOST_LINES and _goes_on(sentences[-1], line):
            sentences[-1].append(line)
        else:
            sentences.append([line])
    for lines in sentences:
        gaps = [text[one.end : other.start] for one, other in pairwise(lines)]
        yield Passage(lines[0].start, lines[-1].end, [_together(lines)], partial(_write, lines, gaps, is_vtt))


def _lines(text: str, is_vtt: bool) -> Iterator[_Line]:
    for block in (_VTT_BLOCK if is_vtt else _SRT_BLOCK).finditer(text):
        lines = list(re.compile(".+").finditer(text, *block.span()))
        if is_vtt and re.match(r"(?:NOTE|STYLE|REGION)(?!\S)", block[0]):
            continue
        is_header = is_vtt and block.start() == 0
        if not is_header and not any("-->" in line[0] for line in lines[:2]):
            raise _no_timing(text, lines[len(lines) > 1 and lines[0][0].strip().isdigit()])
        cue, times, voice = None, (0, 0), ""
        for line, following in zip(lines, [*lines[1:], None], strict=True):
            if timing := _TIMING.fullmatch(line[0]):
                cue, times = line.start(), (_seconds(timing.groups()[:3]), _seconds(timing.groups()[3:]))
            elif "-->" in line[0] and cue is None:
                raise _no_timing(text, line)
            elif cue is not None and not (following and line[0].strip().isdigit() and "-->" in following[0]):
                voice = "".join(re.findall(r"<v[ .][^<>]*>", line[0])) or voice
                before, core, after = trimmed(marked([line[0]], _TAG, _read_tag))
                start, end = line.start() + len(spelled(before)), line.end() - len(spelled(after))
                if core:
                    core = marked(core, _ENTITY, read_entity) if is_vtt else core
                    yield _Line(start, end, core, cue, times, voice)


def _no_timing(text: str, line: re.Match[str]) -> MalformedError:
    return MalformedError(
        line_at(text, line.start()), "expected a cue's times, as in 00:00:01,000 --> 00:00:02,500"
    )


def _seconds(parts: tuple[str, ...]) -> int:
    return sum(int(part or 0) * unit for part, unit in zip(parts, (3600, 60, 1), strict=True))


def _read_tag(tag: str) -> Mark:
    found = re.match(r"<(/?)([A-Za-z]+)", tag)
    if not found:  # a position, or the time at which a word is sung
        return Mark(tag, Role.SIGN, "of its cue")
    return Mark(tag, Role.CLOSE if found[1] else Role.OPEN, found[2].lower())


def _goes_on(lines: list[_Line], line: _Line) -> bool:
    last, words = lines[-1], words_of(line.text)
    if line.voice != last.voice or _STARTS.match(words) or not all(map(has_words, (last.text, line.text))):
        return False
    if line.cue != last.cue:
        marks = (mark for each in (*lines, line) for mark in marks_of(each.text))
        is_bound = any(mark.role is Role.SIGN and mark.name for mark in marks)  # to the cue that it is in
        if is_bound or not last.times[0] <= line.times[0] <= last.times[1] + _LONGEST_PAUSE:
            return False
    ending = words_of(last.text)
    return not _ENDS.search(ending) or (ending.endswith(("...", "…")) and words.lstrip(".… ")[:1].islower())


def _together(lines: list[_Line]) -> Text:
    return joined([piece for line in lines for piece in (" ", *line.text)][1:])


def _write(lines: list[_Line], gaps: list[str], is_vtt: bool, text: Text) -> str:
    if not is_vtt and (
        _TAG.search(words_of(text)) or words_of(text).count("-->") > words_of(_together(lines)).count("-->")
    ):
        raise UnfitError("The translation holds a tag or an arrow, and SubRip cannot write those as text.")
    cues = [list(group) for _, group in groupby(lines, lambda line: line.cue)]
    written: list[str] = []
    shown: Text = []
    for cue, share in zip(cues, _deal(text, [_together(cue) for cue in cues]), strict=True):
        shown = share or shown  # with fewer words than cues, the last ones stay on the screen
        dealt = _deal(shown, [line.text for line in cue])
        written += (spelled(line, partial(html.escape, quote=False) if is_vtt else str) for line in dealt)
    # An empty line would end its cue.
    rest = (
        gap + line if line else gap.replace("\n", "") for gap, line in zip(gaps, written[1:], strict=True)
    )
    return written[0] + "".join(rest)


def _deal(text: Text, like: list[Text]) -> list[Text]:
    """Styling that runs past a line's end is closed there, and opened again."""
    opened: list[Mark] = []
    lines: list[Text] = []
    for share in deal(text, like, breaks_words=True):
        line: Text = [*opened, *share]
        for mark in marks_of(share):
            if mark.role is Role.OPEN:
                opened.append(mark)
            elif mark.role is Role.CLOSE:
                opened.pop()
        lines.append(line + [Mark(f"</{mark.name}>", Role.CLOSE, mark.name) for mark in reversed(opened)])
    return lines
