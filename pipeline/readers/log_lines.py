"""Takes away what CI systems, containers and job launchers put before each line of a program's output."""

import re

_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_MOMENT = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T _])?{_CLOCK}(?:Z| ?[-+]\d\d:?\d\d| UTC)?"
_SYSLOG_MOMENT = rf"(?:[A-Z][a-z]{{2}} )?[A-Z][a-z]{{2}} [ \d]\d {_CLOCK}(?: [A-Z]{{3,4}} \d{{4}})?"
_LEVEL = r"(?: (?:- )?\[?(?:INFO|DEBUG)\]?(?: -|:)?(?= |$))?"
_FORMS = (
    # gh run view --log names the job and the step before the time.
    rf"[^\t\n]{{1,200}}\t[^\t\n]{{1,200}}\t\ufeff?{_MOMENT}(?: |$)",
    # Kubernetes, GitHub Actions, GitLab and loggers; perhaps with the stream or the level.
    rf"{_MOMENT}(?: std(?:out|err) F| \d\d[OE]|:)?{_LEVEL}(?:[ \t]|$)",
    # ts and journalctl.
    rf"{_SYSLOG_MOMENT}(?: \S+ [\w.-]+\[\d+\]:|:)?(?: |$)",
    # Jenkins, and seconds since a start.
    rf"\[(?:{_MOMENT}|{_SYSLOG_MOMENT}| *\d+\.\d+)\]:?{_LEVEL} ?",
    r"\d{10}\.\d{3,9}(?: |$)",
    # mpirun --tag-output, and mpiexec -prepend-rank.
    r"\[[^\]\n]{1,60}\]<std(?:out|err)>:",
    r"\[\d+\] ",
    # srun --label and ctest --verbose.
    r" *\d+:(?: |(?![\d:]))",
    # kubectl logs --prefix, docker compose and docker build.
    r"\[pod/[^\]\n]+\] ",
    r"[A-Za-z][\w.-]*[-_]\d+ +\|(?: |$)",
    r"#\d+ \d+\.\d+(?: |$)",
)
_PREFIXES = re.compile(rf"^(?:\ufeff?(?:{'|'.join(_FORMS)}))+", re.MULTILINE)
_END_OF_A_PREFIX = re.compile(r":(?<=[\d>]:)")
_OTHER_START = re.compile(r"\n(?:#\d|\d{10}\.)")


def without_prefixes(text: str) -> str:
    """The lines as the program printed them, without colours."""
    text = _COLOURS.sub("", text) if "\x1b" in text else text
    # Most logs have no prefix, there may be hundreds of thousands of them, and these searches are much faster.
    may_have_some = "] " in text or "| " in text or _END_OF_A_PREFIX.search(text) or _OTHER_START.search(text)
    return _PREFIXES.sub("", text) if may_have_some else text
