"""The `Comment` step of action.yml: one comment per pull request and name. Failing to post it is only a warning."""

import json
import os
import subprocess
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

_PAGE = 100


class RefusedError(Exception):
    pass


def main() -> None:
    marker = f"<!-- perf-compare: {quote(os.environ['INPUT_NAME'])} -->"
    issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{os.environ['PULL_REQUEST']}/comments"
    body = f"{marker}\n{_summary()}\n{_footer()}\n"
    try:
        earlier = _find(comments, marker)
        _api(f"{issues}/comments/{earlier}" if earlier else comments, "PATCH" if earlier else "POST", body)
    except RefusedError as error:
        reason = " ".join(str(error).replace("%", "%25").split())
        print(
            f"::warning title=perf-compare::Could not comment: {reason}. That takes 'pull-requests: write', which a "
            "fork's pull request does not get. The job summary holds the same text, and the result is unchanged."
        )


def _summary() -> str:
    file = Path(os.environ["FOLDER"], "summary.md")
    if file.exists():
        return file.read_text(encoding="utf-8")
    # Or the comment would go on showing the verdict of an older commit.
    return f"## perf-compare: no summary\n\nIt ended with exit status {os.environ['STATUS']}; the log says why.\n"


def _footer() -> str:
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    artifact = os.environ.get("ARTIFACT_URL")
    links = [*([f"[full report]({artifact})"] if artifact else []), f"[log]({run})"]
    lost = ["the full report could not be uploaded"] if os.environ.get("UPLOAD") == "failure" else []
    return " · ".join([f"For {os.environ['HEAD_COMMIT'][:9]}", *lost, *links])


def _find(comments: str, marker: str) -> int | None:
    """Our own comment. Anyone can paste the marker, and theirs must not be overwritten."""
    try:
        me = _api("user")["login"]
    except RefusedError:
        # The token of a workflow or an app belongs to no user.
        me = None
    for page in count(1):
        listed = _api(f"{comments}?per_page={_PAGE}&page={page}")
        for comment in listed:
            author = comment.get("user") or {}
            is_ours = author.get("login") == me if me else author.get("type") == "Bot"
            if is_ours and (comment.get("body") or "").startswith(marker):
                return int(comment["id"])
        if len(listed) < _PAGE:
            break
    return None


def _api(path: str, method: str = "GET", body: str | None = None) -> Any:
    host = urlsplit(os.environ["GITHUB_SERVER_URL"]).netloc
    env = {**os.environ, "GH_HOST": host, "GH_ENTERPRISE_TOKEN": os.environ.get("GH_TOKEN", "")}
    command = ["gh", "api", "--method", method, path, *(["--input", "-"] if body else [])]
    sent = json.dumps({"body": body}) if body else ""
    try:
        done = subprocess.run(
            command, input=sent, env=env, capture_output=True, encoding="utf-8", errors="replace", timeout=120
        )
        if done.returncode:
            raise RefusedError(done.stderr or f"gh ended with status {done.returncode}")
        return json.loads(done.stdout)
    except FileNotFoundError:
        raise RefusedError("gh is not installed on this runner") from None
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise RefusedError(str(error)) from None


if __name__ == "__main__":
    main()
