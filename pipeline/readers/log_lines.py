"""Removes what CI systems, containers and job launchers put before each line of a program's output."""

import re

_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_MOMENT = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T _])?{_CLOCK}(?:Z| ?[-+]\d\d:?\d\d| UTC)?"
_SYSLOG_MOMENT = rf"(?:[A-Z][a-z]{{2}} )?[A-Z][a-z]{{2}} [ \d]\d {_CLOCK}(?: [A-Z]{{3,4}} \d{{4}})?"
_LEVEL = r"(?: (?:- )?\[?(?:INFO|DEBUG)\]?(?: -|:)?(?= |$))?"
# A named group captures who printed the line. Its name starts with job, step or number.
_FORMS = (
    # gh run view --log names the job and the step before the time.
    rf"(?P<job_gh>[^\t\n]{{1,200}})\t(?P<step_gh>[^\t\n]{{1,200}})\t\ufeff?{_MOMENT}(?: |$)",
    # TeamCity puts a letter for the level, and the step, after the time.
    rf"\[{_MOMENT}\][ A-Za-z]?:\t+(?: *\[(?P<step_teamcity>[^\]\n]{{1,200}})\](?: |$))?",
    # Kubernetes, GitHub Actions, GitLab and loggers print the time, perhaps with the stream or the level.
    rf"{_MOMENT}(?: std(?:out|err) F| \d\d[OE]|:)?{_LEVEL}(?:[ \t]|$)",
    # ts and journalctl.
    rf"{_SYSLOG_MOMENT}(?: \S+ (?P<job_journal>[\w.-]+)\[\d+\]:|:)?(?:[ \t]|$)",
    # Jenkins, and seconds since a start.
    rf"\[(?:{_MOMENT}|{_SYSLOG_MOMENT}| *\d+\.\d+)\]:?{_LEVEL}[ \t]?",
    r"\d{10}\.\d{3,9}(?:[ \t]|$)",
    # mpirun --tag-output, and mpiexec -prepend-rank.
    r"\[(?P<number_mpirun>[^\]\n]{1,60})\]<std(?:out|err)>:",
    r"\[(?P<number_mpiexec>\d+)\] ",
    # srun --label and ctest --verbose.
    r" *(?P<number_srun>\d+):(?: |(?![\d:]))",
    # kubectl logs --prefix, docker compose and docker build.
    r"\[pod/(?P<job_pod>[^\]\n]+)\] ",
    r"(?P<job_compose>[A-Za-z][\w.-]*[-_]\d+) +\|(?: |$)",
    r"#(?P<number_docker>\d+) \d+\.\d+(?: |$)",
)
PREFIXES = re.compile(rf"^(?:\ufeff?(?:{'|'.join(_FORMS)}))+", re.MULTILINE)
_END_OF_A_PREFIX = re.compile(r":(?:(?<=[\d>]:)|\t)")
_OTHER_START = re.compile(r"\n(?:#\d|\d{10}\.)")


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def may_have_prefixes(text: str) -> bool:
    """A quick test that rules most logs out. There may be hundreds of thousands, and `PREFIXES` is much slower."""
    return bool(
        "] " in text or "| " in text or "]\t" in text or _END_OF_A_PREFIX.search(text) or _OTHER_START.search(text)
    )


def without_prefixes(text: str) -> str:
    """The lines as the program printed them, without colours."""
    text = without_colours(text)
    return PREFIXES.sub("", text) if may_have_prefixes(text) else text
