"""A Griffe extension that reads each docstring in the style that it is written in.

Its warnings are off: they ask for types that the signatures already give.
tests/test_reference.py checks that no parameter is left out.
"""

import re

import griffe

NUMPY_HEADING = re.compile(r"^-{4,}$", re.MULTILINE)


class EitherStyle(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        if (docstring := obj.docstring) is None:
            return
        if NUMPY_HEADING.search(docstring.value):
            docstring.parsed = docstring.parse("numpy", warnings=False)
            return
        # Griffe takes only the plural for a section of code.
        docstring.value = re.sub(r"^Example:$", "Examples:", docstring.value, flags=re.MULTILINE)
        docstring.parsed = docstring.parse(
            "google", warnings=False, returns_multiple_items=False, returns_named_value=False
        )
