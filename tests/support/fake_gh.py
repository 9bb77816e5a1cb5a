"""Stands in for `gh api`, for the comments of PR 7 of acme/tool. Its state is the JSON file at $FAKE_GH."""

import argparse
import json
import os
import sys
from pathlib import Path
from urllib.parse import parse_qsl

BOT = {"login": "github-actions[bot]", "type": "Bot"}
FORBIDDEN = "gh: Resource not accessible by integration (HTTP 403)"


def answer(state, method, path, sent):
    route, _, query = path.partition("?")
    comments = state["comments"]
    if route == "user":
        return state.get("user") or sys.exit(FORBIDDEN)
    if (method, route) == ("GET", "repos/acme/tool/issues/7/comments"):
        asked = {name: int(value) for name, value in parse_qsl(query)}
        size = min(asked.get("per_page", 30), 100)
        return comments[(asked.get("page", 1) - 1) * size :][:size]
    if state.get("read_only"):
        sys.exit(FORBIDDEN)
    if len(sent["body"]) > 65_536:
        sys.exit("gh: Body is too long (HTTP 422)")
    if (method, route) == ("POST", "repos/acme/tool/issues/7/comments"):
        comments.append({"id": len(comments) + 1, "user": state.get("user", BOT), **sent})
        return comments[-1]
    for comment in comments:
        if (method, route) == ("PATCH", f"repos/acme/tool/issues/comments/{comment['id']}"):
            comment.update(sent)
            return comment
    sys.exit("gh: Not Found (HTTP 404)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["api"])
    parser.add_argument("path")
    parser.add_argument("--method", default="GET")
    parser.add_argument("--input", choices=["-"])
    flags = parser.parse_args()
    file = Path(os.environ["FAKE_GH"])
    stored = json.loads(file.read_text())
    if os.environ.get("GH_TOKEN") != stored["token"]:
        sys.exit("gh: Bad credentials (HTTP 401)")
    print(json.dumps(answer(stored, flags.method, flags.path, flags.input and json.load(sys.stdin))))
    file.write_text(json.dumps(stored))
