"""A user's project that is a git repository."""

import os
import subprocess

from support.project import Project


class GitProject(Project):
    def __init__(self, root):
        super().__init__(root)
        self.env = {name: value for name, value in self.env.items() if not name.startswith("GIT_")}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.write({".gitignore": ".venv\n.env\nnode_modules\nreport.json\n__pycache__\n*.egg-info\nbuild\n"})
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd or self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")

    def internals(self):
        return {file: file.read_bytes() for file in (self.root / ".git").rglob("*") if file.is_file()}
