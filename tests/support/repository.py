"""A user's project that is a git repository from the start, and ignores what users do."""

from support.project import Project


class GitProject(Project):
    def __init__(self, root):
        super().__init__(root)
        self.write({".gitignore": ".venv\n.env\nnode_modules\nreport.json\n__pycache__\n*.egg-info\nbuild\n"})
        self.git("init", "--initial-branch=main")

    def internals(self):
        return {file: file.read_bytes() for file in (self.root / ".git").rglob("*") if file.is_file()}
