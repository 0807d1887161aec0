"""Users' names as labels in figures: in any script, short, and distinct."""

import functools
import re
import unicodedata
from collections import Counter
from importlib.metadata import files

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

# Matplotlib's own font has Latin, Greek, Cyrillic, Arabic and Hebrew. These add Chinese,
# Japanese, Korean, Devanagari and Thai.
_FONT_PACKAGES = [
    "noto-cjk-sans-jp-regular",
    "fontpkg-noto-sans-devanagari",
    "fontpkg-noto-sans-thai",
]
_LINE = 26  # in Latin letters: what fits above one of four panels
_PIECE = 6  # a word that is longer than a line is cut into pieces of this width
_WORD = re.compile(r"[^ _/|.-]+[ _/|.-]*|[ _/|.-]+")  # with the separators after it


@functools.cache
def _fonts() -> list[FT2Font]:
    paths = [
        str(file.locate())
        for package in _FONT_PACKAGES
        for file in files(package) or []
        if file.suffix in {".otf", ".ttf"}
    ]
    for path in paths:
        font_manager.fontManager.addfont(path)
    return [font_manager.get_font(path) for path in [font_manager.findfont("DejaVu Sans"), *paths]]


def families() -> list[str]:
    """The fonts' names, in the order in which each character is looked for."""
    return [font.family_name for font in _fonts()]


def drawable(text: str) -> str:
    """Text in which any character that no font has is spelt in Latin letters."""

    def has_glyph(character: str) -> bool:
        return character.isascii() or any(font.get_char_index(ord(character)) for font in _fonts())

    return "".join(x if has_glyph(x) else anyascii(x) for x in unicodedata.normalize("NFC", text))


def _width(text: str) -> int:
    letters = [x for x in text if unicodedata.category(x) != "Mn"]  # accents take no room
    return sum(2 if unicodedata.east_asian_width(x) in {"W", "F"} else 1 for x in letters)


def _words(name: str) -> list[str]:
    """A name cut wherever a line may end."""
    plain = "".join(" " if unicodedata.category(x) == "Cc" else x for x in name)
    words: list[str] = []
    for word in _WORD.findall(drawable(" ".join(plain.split()))):
        if _width(word) <= _LINE:
            words.append(word)
            continue
        words.append("")
        for character in word:
            if _width(words[-1]) >= _PIECE and not unicodedata.category(character).startswith("M"):
                words.append("")
            words[-1] += character
    return words


def _split_line(words: list[str]) -> tuple[str, list[str]]:
    """As many words as fit on a line, and the rest."""
    count = 1
    while count < len(words) and _width("".join(words[: count + 1]).rstrip()) <= _LINE:
        count += 1
    return "".join(words[:count]).rstrip(), words[count:]


def _two_lines(words: list[str], shared: set[str]) -> str:
    """The first line, and below it the remaining words but for the shared ones."""
    first, rest = _split_line(words)
    shown: list[str] = []
    for word in rest:
        if word not in shared:
            shown.append(word)
        elif shown[-1:] != ["…"]:
            shown.append("…")
    second, left_out = _split_line(shown)
    return f"{first}\n{second.removesuffix('…')}…" if left_out else f"{first}\n{second}".rstrip()


def shorten(names: list[str]) -> list[str]:
    words = [_words(name) for name in names]
    plain = [_two_lines(each, set()) for each in words]
    labels = []
    for own, label in zip(words, plain, strict=True):
        alike = [set(each) for each, other in zip(words, plain, strict=True) if other == label]
        is_cut = label.endswith("…")
        if is_cut and len(alike) > 1:
            label = _two_lines(own, set.intersection(*alike))
        labels.append(label)
    if max(Counter(labels).values(), default=1) > 1:  # nothing short parts them, so number them
        return [f"{n}. {label}" for n, label in enumerate(labels, 1)]
    return labels
