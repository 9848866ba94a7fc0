"""Catches the package's errors for the tests that compare their kinds."""

import glshare
import pytest


def kind_of_error(work, *arguments):
    with pytest.raises(glshare.Error) as raised:
        work(*arguments)
    return raised.value.kind
