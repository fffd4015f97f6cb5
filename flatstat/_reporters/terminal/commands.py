"""Wraps a command to the width of a terminal."""

from flatstat._model.shell import join_words, quote_word, split_command
from flatstat._reporters.terminal import screen

_INDENT = "  "


def wrap_command(command: str, width: int) -> list[str]:
    """The command in lines that fit, which a shell joins again. A word that is too long goes on at the margin."""
    lines, available_width = [_INDENT + "flatstat"], width - 2
    words = split_command(command)[1:]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        together = join_words([word, following] if word.startswith("--") else [word])  # an option stays with its value
        if screen.length(f"{lines[-1]} {together}") > available_width and not lines[-1].rpartition(" ")[2].startswith(
            "--"
        ):
            lines[-1:] = f"{lines[-1]} \\", _INDENT * 2
        else:
            lines[-1] += " "
        while screen.length(lines[-1] + quote_word(word)) > available_width:
            chunk = word[:available_width]
            while chunk and screen.length(lines[-1] + quote_word(chunk)) > available_width:
                chunk = chunk[:-1]
            lines[-1:], word = (f"{lines[-1]}{chunk and quote_word(chunk)}\\", ""), word[len(chunk) :]
        lines[-1] += quote_word(word)
    return lines
