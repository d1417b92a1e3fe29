"""A Griffe extension that reads each docstring in the style that it is written in."""

import re

import griffe

NUMPY_HEADING = re.compile(r"^-{4,}$", re.MULTILINE)


class EitherStyle(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if (docstring := obj.docstring) is None:
            return
        docstring.parser = "numpy" if NUMPY_HEADING.search(docstring.value) else "google"
        # The signatures carry the types. tests/test_reference.py checks that nothing is left out.
        docstring.parser_options = {"warnings": False}
        if docstring.parser == "google":
            docstring.parser_options |= {
                "returns_multiple_items": False,
                "returns_named_value": False,
            }
            # Griffe takes only the plural for a section of code.
            docstring.value = re.sub(
                r"^Example:$", "Examples:", docstring.value, flags=re.MULTILINE
            )
