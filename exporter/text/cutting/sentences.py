"""Where sentences end. In doubt there is no cut: a model copes better with two sentences than half of one."""

import tensorflow as tf

from t2x.exporter.ops.parts import join, split_at, split_fenced
from t2x.exporter.ops.strings import matches, remove
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, following, previous, starts_run
from t2x.exporter.ops.words import LINE_END, SPACE
from t2x.exporter.text.characters import ASIDE, BLANK, BREAK, CLOSE, OPEN, OPENNMT_PLACEHOLDER, WORD, WRAP
from t2x.exporter.text.cutting.wrapped_lines import mark_wraps

# A name or an example follows these, so they end no sentence.
_LEADS_ON = (
    "Mr|Mrs|Ms|Mx|Dr|Drs|Prof|Rev|Fr|Hon|Gen|Col|Maj|Capt|Cmdr|Lt|Sgt|Cpl|Pvt|Adm|Gov|Sen|Rep|Pres|Supt|Det|"
    r"Insp|Mt|Ft|Messrs|Mme|Mlle|MM|Hr|Hrn|Sra|Srta|Dra|Dna|Dl|Sig|Dott|Ing|vs|v|cf|viz|[eE]\.g|[iI]\.e|"
    r"bzw|ca|vgl|ggf|inkl|evtl|sog|z|[zZ]\.B|d\.h|u\.a|p\.ej|ул|им|т\.е"
)
# These end a sentence only before a word that typically starts one. So do initials and dotted forms (U.S.).
_MAY_END = (
    "St|Jr|Sr|Inc|Ltd|Co|Corp|Bros|Ave|Blvd|Rd|Dept|Univ|Assn|Esq|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Sept|Oct|"
    "Nov|Dec|Mon|Tue|Tues|Thu|Thur|Thurs|Fri|Calif|Fla|etc|al|approx|dept|govt|est|ft|lb|lbs|oz|hr|hrs|incl|"
    "usw|Mio|Mrd|Str|Av"
)
_BEFORE_NUMBER = "(?i:no|nos|nr|núm|num|fig|figs|vol|pp|ch|chap|sec|art|eq|ref|tel|ext|abs|pág|min|max|op)"
_STARTERS = (
    "The|A|An|I|He|She|It|We|They|You|This|That|These|Those|There|But|And|In|On|At|If|As|So|For|When|While|"
    "After|Before|However|Then|Now|His|Her|Its|Our|Their|My|Your|What|Why|How|Who|Please|Do|Is|Are|Some|"
    "Der|Die|Das|Er|Sie|Es|Wir|Ich|Le|La|Les|Il|Elle|Nous|El|Los"
)
# German writes ordinals with a full stop, after words like these.
_BEFORE_ORDINAL = "(?i:am|im|vom|zum|zur|beim|der|die|das|den|dem|des|ab|bis|seit|seine[mnr]?|ihre[mnr]?)"

_CLOSERS = rf"""["'”’“»«)\]」』）{CLOSE}{ASIDE}]*"""
_GAP = f"[{SPACE}{BLANK}]"
_CJK_STOP = "[。！？｡]+"
_ENDING = "|".join(
    [
        rf"[.!?…‼؟۔।॥։።]+{_CLOSERS}(?:\p{{Zs}}»)?(?:\[\d+\])*{_GAP}+",
        rf"{_CJK_STOP}[”’」』）){CLOSE}]*{_GAP}*",
        rf"[\t{LINE_END}]{_GAP}*",
        BREAK,
        OPENNMT_PLACEHOLDER,  # ends nothing, but hides the stops in it
    ]
)
_WORD_START = r"(?:.*[^\pL\d.'’])?"
_OPENERS = rf"""["'“‘„«(\[¿¡{OPEN}{ASIDE}{SPACE}]*"""

# Fewer words than four are more likely names or abbreviations.
_IN_CAPITALS = r"\b(?:(?:[A-ZÀ-Þ][A-ZÀ-Þ'’]+|[AI]) ){3}[A-ZÀ-Þ]{2,}"
_SMALL = "[a-zß-ÿ]"
_CUT = b"\xff"  # no UTF-8 text holds it


def split_sentences(skeletons: tf.Tensor, is_html: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Chunks that add up to the rows [batch], with at most one sentence in each, and the row of each."""
    may_wrap = ~is_html & matches(skeletons, r".*\n.*")
    marked = tf.cond(
        tf.reduce_any(may_wrap),
        lambda: tf.where(may_wrap, mark_wraps(skeletons), skeletons),
        lambda: skeletons,
    )
    parts = split_at(marked, _ENDING)
    places = true_indices(parts.is_match)
    around = previous(parts.texts), parts.texts, following(parts.texts)
    before, ending, after, rows = take_rows((*around, parts.owners), places)
    # In HTML a single line end is a space like any other.
    ends_line = tf.where(
        tf.gather(is_html, rows),
        matches(ending, rf"{BREAK}|.*\n.*\n.*"),
        matches(ending, rf".*[{BREAK}\t{LINE_END}].*") & ~matches(before, f".*{WRAP} *"),
    )
    is_cut = ends_line | _ends_sentence(before, ending, after)
    starts = put_rows(starts_run(parts.owners), places + 1, is_cut)
    firsts = true_indices(starts)
    chunks = join(parts.texts, tf.cumsum(as_int(starts)) - 1, tf.size(firsts))
    chunks, sentences, _ = split_fenced(_fence_capitals(remove(chunks, WRAP)), _CUT)
    return chunks, tf.gather(tf.gather(parts.owners, firsts), sentences)


def _fence_capitals(sentences: tf.Tensor) -> tf.Tensor:
    """Parts a phrase in capitals from the small letters around it, so that it is read in sentence case."""
    fenced = sentences
    for edge in (
        rf"""({_SMALL}[,:;]? )(["“(]?{_IN_CAPITALS})""",
        rf"""({_IN_CAPITALS}["”),:;]* )({_SMALL})""",
    ):
        fenced = tf.strings.regex_replace(fenced, edge, rb"\1" + _CUT + rb"\2")
    return tf.where(matches(sentences, ".*｟.*"), sentences, fenced)


def _ends_sentence(before: tf.Tensor, ending: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
    def last_word_is(pattern: str) -> tf.Tensor:
        return matches(before, f"{_WORD_START}(?:{pattern})")

    may_end = last_word_is(rf"{_MAY_END}|\pL|(?:[A-Za-z]{{1,2}}\.)+[A-Za-z]|(?:\p{{Lu}}\.-?)+\p{{Lu}}")
    abbreviated = (
        last_word_is(rf"{_LEADS_ON}|{_BEFORE_ORDINAL} \d{{1,3}}")
        | (may_end & ~matches(after, f"{_OPENERS}(?:{_STARTERS})[ ,'’].*"))
        | (last_word_is(_BEFORE_NUMBER) & matches(after, rf"[\d{WORD}].*"))
    ) & matches(ending, r"\.(?:[^.].*)?")
    # A small letter carries the sentence on, unless the writer uses no capitals at all.
    without_capitals = matches(before, r"[^\p{Lu}]+ [^\p{Lu}]*") & matches(ending, rf"(?:\.|[!?]+){_GAP}+")
    carries_on = matches(after, rf"{_OPENERS}[\p{{Ll}},;:].*") & ~without_capitals
    # Japanese quotes a whole sentence and goes on: 「はい。」と言った。
    quoted = matches(ending, ".*[」』]") & matches(after, "[とっ].*")
    is_stop = ~matches(ending, f"{_GAP}+|{OPENNMT_PLACEHOLDER}")
    return tf.where(matches(ending, f"{_CJK_STOP}.*"), ~quoted, is_stop & ~abbreviated & ~carries_on)
