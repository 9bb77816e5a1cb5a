"""A repository as a forge holds it, and the checkouts that CI systems make of it."""

import subprocess

from tests.support.program import CONFIG, Repo


class Hosted:
    """develop has `before` commits up to the fork point and `since` after it; PR 7 is the branch feature."""

    def __init__(self, folder, *, before=1, since=1, in_pr=1, develop=None, feature=None):
        self.folder = folder
        self.server = Repo.create(folder / "server")
        self.url = self.server.path.as_uri()
        self.server.commit(develop or {"perf-compare.toml": CONFIG, "tool.py": "print('done')\n"})
        self._clock = int(self.server.git("log", "-1", "--format=%ct"))
        self.fork_point = self.grow("develop", before)
        self.server.git("checkout", "-q", "-b", "feature")
        self.server.commit(feature or {"tool.py": "print('done')  # changed\n"})
        self.server.git("checkout", "-q", "develop")
        self.develop = self.grow("develop", since)
        self.head = self.grow("feature", in_pr)
        self.server.git("update-ref", "refs/pull/7/head", self.head)
        self.trial_merge = self.merge("refs/pull/7/merge")

    def grow(self, branch, count):
        """Add empty commits, each a second younger than the last."""
        script = ""
        for number in range(count):
            self._clock += 1
            script += f"commit refs/heads/{branch}\ncommitter T <t@localhost> {self._clock} +0000\ndata 0\n"
            script += "" if number else f"from refs/heads/{branch}^0\n"
        subprocess.run(["git", "fast-import", "--quiet"], cwd=self.server.path, input=script, text=True, check=True)
        return self.server.git("rev-parse", branch)

    def merge(self, ref, into="develop", branch="feature"):
        """Only feature changes files, so its tree is that of every merge."""
        commit = self.server.git("commit-tree", "-p", into, "-p", branch, "-m", "Merge", "feature^{tree}")
        self.server.git("update-ref", ref, commit)
        return commit

    def queue(self):
        """The branch queue, on which PR 7 waits behind another entry. Gives that entry's commit, and the PR's."""
        self.server.git("branch", "queue", "develop")
        ahead = self.grow("queue", 1)
        return ahead, self.merge("refs/heads/queue", into="queue")

    def clone(self, *options):
        self.server.git("clone", "-q", *options, self.url, self.folder / "checkout")
        return Repo(self.folder / "checkout")

    def checkout_of_pr(self, depth=("--depth=1",)):
        """As actions/checkout leaves it: detached on the trial merge, with no branch at all."""
        clone = Repo.create(self.folder / "checkout")
        clone.git("remote", "add", "origin", self.url)
        clone.git("fetch", "-q", "--no-tags", *depth, "origin", f"+{self.trial_merge}:refs/remotes/pull/7/merge")
        clone.git("checkout", "-q", "--force", "refs/remotes/pull/7/merge")
        return clone
