"""What a reviewer is asked to write, and what an answer means."""

from collections.abc import Collection, Iterable
from enum import Enum

from timberguard.errors import InputError, unknown
from timberguard.readers.spelling import folded, match
from timberguard.reviewing.respelling import same_value


class Word(Enum):
    RIGHT = "ok"
    CANNOT_TELL = "?"
    BACK = "<"
    QUIT = "quit"


Meaning = str | Word
"""A class, or a word of the prompt."""

_SYNONYMS = {"cannot tell": Word.CANNOT_TELL, "q": Word.QUIT}
_PURPOSES = {
    Word.RIGHT: "if the label is right",
    Word.CANNOT_TELL: "if you cannot tell",
    Word.BACK: "to go back a row",
    Word.QUIT: "to stop",
}


class Prompt:
    """Gives each class and word a spelling that can mean nothing else, and never guesses between two.

    A word that resembles a class gets an exclamation mark. A class that could be taken for a word, or
    that a spreadsheet could turn into another class, gets square brackets.
    """

    def __init__(self, classes: Iterable[str], *, in_terminal: bool = False) -> None:
        self._classes, self._in_terminal = list(classes), in_terminal
        self._words = list(Word) if in_terminal else [Word.RIGHT, Word.CANNOT_TELL]
        self.spellings: dict[Meaning, str] = {}
        for name in self._classes:
            spelling = name
            if self._meanings(name) != {name}:
                while self._classes_like(spelling) or spelling in self.spellings.values():
                    spelling = f"[{spelling}]"
            self.spellings[name] = spelling
        for word in self._words:
            spelling = word.value
            while self._classes_like(spelling):
                spelling += "!"
            self.spellings[word] = spelling

    def __str__(self) -> str:
        classes = ", ".join(self.spellings[name] for name in self._classes)
        *others, last = map(self._explained, self._words)
        return f"An answer is the right class ({classes}), {', '.join(others)}, or {last}."

    def read(self, typed: str, label: str, spelled_out: Collection[Meaning] = ()) -> Meaning:
        """What the text means for a row that was shown with this label. Confirming means that label."""
        meanings = self._meanings(typed)
        if typed in self._classes:
            meanings = meanings.difference(spelled_out) | {typed}
        outcomes = {label if meaning is Word.RIGHT else meaning for meaning in meanings}
        if not outcomes:
            raise unknown("class", typed[:40], map(self._explained, self.spellings))
        if len(outcomes) > 1:
            choices = " or ".join(self._explained(each) for each in self.spellings if each in meanings)
            raise InputError(f"The answer {typed!r} can be read in more than one way. Write {choices}.")
        return outcomes.pop()

    def spelled_out(self, answers: Iterable[tuple[str, str]]) -> set[Meaning]:
        """The meanings that this sheet spells unambiguously.

        If an answer reads 1.10, the spreadsheet kept trailing zeros, so 1.1 means the class 1.1. If the
        reviewer confirms labels by typing them again, ok means the class named ok.
        """
        found: set[Meaning] = set()
        for typed, label in answers:
            if typed in self._classes:
                found.add(typed)
            if typed == label and folded(typed) != Word.RIGHT.value:
                found.add(Word.RIGHT)
        return found

    def _meanings(self, typed: str) -> set[Meaning]:
        is_class = typed in self._classes
        meanings: set[Meaning] = {typed} if is_class and self._in_terminal else {*self._classes_like(typed)}
        if not meanings and (offered := {each for each, text in self.spellings.items() if text == typed}):
            return offered
        text = folded(typed).rstrip("!")
        for word in self._words:
            if typed == word.value or (not is_class and (text == word.value or _SYNONYMS.get(text) is word)):
                meanings.add(word)
        return meanings

    def _classes_like(self, typed: str) -> list[str]:
        return [name for name in self._classes if same_value(typed, name) or match(typed, [name])]

    def _explained(self, meaning: Meaning) -> str:
        spelling = self.spellings[meaning]
        return f"{spelling} {_PURPOSES[meaning]}" if isinstance(meaning, Word) else spelling
