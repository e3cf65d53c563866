"""Say which line of a scenario is not TOML and, for the usual mistakes, what to type."""

import re

_HINTS = {
    "[“”‘’„]": "Use straight quotes.",
    "[\u00a0\u200b\u202f\ufeff]": "It has an invisible character. Type its spaces again.",
    r'"[^"]*\\': "Write a path with / or in single quotes.",
    r"=\s*(True|TRUE|False|FALSE)\b": "Write true and false in lower case.",
    r"=\s*[-+]?\d+[, ]\d": "Write a number as 1000 or 0.5, and a list in brackets.",
    r"=\s*([-+]?\.\d|[-+]?\d+\.(?!\d)|0\d)": "Write a number as 7 or 0.5.",
    r"=\s*(?!true|false|inf|nan)[^\W\d]": "Put text in quotes.",
    r"^\s*[\w.]+\s*:": "Write key = value.",
    "^```": "Remove the lines of backticks.",
    r"^\s*(//|;)": "Start a comment with #.",
}


def format_toml_error(error: ValueError, text: str) -> str:
    message = f"this is not valid TOML: {error}."
    if not (location := re.search(r"at line (\d+)", str(error))):
        return message
    line = text.split("\n")[int(location[1]) - 1][:200]
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, line)]
    if "overwrite" in message or "twice" in message:
        hints = ["Give each key and each table once."]
    printable = "".join(char if char.isprintable() else " " for char in line).strip()
    return " ".join([message, *hints[:1]]) + f"\n    {printable}"
