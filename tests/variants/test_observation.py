from dataclasses import fields

import pytest

from variants.system.observation import Seen

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("name", [field.name for field in fields(Seen)])
def test_combining_two_observations_keeps_every_field(name):
    examples = {str: "a reason", frozenset: frozenset({"/file"}), dict: {"/file": frozenset({"/source"})}}
    seen = Seen(**{name: examples[type(getattr(Seen(), name))]})
    assert seen | Seen() == Seen() | seen == seen
