import pytest

from backstory.model.notes import Note
from backstory.vault import sync


class Vault:
    def __init__(self, transport, root):
        self.transport, self.root = transport, root

    def call(self, operation, **arguments):
        return self.transport.call(operation, Note, **arguments)

    def note(self, text, **arguments):
        """Save a note, and give it a file."""
        note = self.call("remember", text=text, **arguments)
        self.sync()
        return note

    def sync(self, errors=0, **arguments):
        report = sync(self.transport, self.root, **arguments)
        assert len(report.errors) == errors, report.errors
        return report

    def now(self, note):
        return self.call("history", id=note.id)[-1]

    def current(self):
        return {note.path: note.text for note in self.call("notes") if note.status == "current"}

    def read(self, path):
        return (self.root / getattr(path, "path", path)).read_text("utf-8")

    def write(self, path, text):
        file = self.root / getattr(path, "path", path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode() if isinstance(text, str) else text)

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def everything(self):
        files = [path for path in self.root.rglob("*") if path.is_file()]
        return "\n".join(f"{path.relative_to(self.root)}\n{path.read_text('utf-8')}" for path in files)


@pytest.fixture
def vault(transport, tmp_path):
    return Vault(transport, tmp_path / "vault")
