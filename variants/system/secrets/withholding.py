"""Take secrets out of our own environment, so that no program that we start inherits them."""

import os
import re
from collections.abc import Collection, Mapping

from variants.system.secrets.harmless import is_harmless

# These variables hold only a path, but the path leads to the user's keys.
_GIVING_ACCESS = ("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "KRB5CCNAME", "KUBECONFIG", "NETRC", "DOCKER_CONFIG")
# Git refuses to start if only some of these are set.
_GIT_SETTING = re.compile(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)")
_withheld: dict[str, str] = {}


def withhold(passed: Collection[str]) -> list[str]:
    """Removes every variable that is neither harmless nor in `passed`, for the rest of this process.

    Returns the names of the removed variables.
    """
    names = {name for name, value in os.environ.items() if name in _GIVING_ACCESS or not is_harmless(name, value)}
    names.difference_update(passed)
    if any(map(_GIT_SETTING.fullmatch, names)):
        names.update(filter(_GIT_SETTING.fullmatch, os.environ))
    _withheld.update({name: os.environ.pop(name) for name in names})
    return sorted(names)


def withheld() -> Mapping[str, str]:
    """Returns the removed variables. Git still needs them to fetch, and their values are still masked."""
    return _withheld
