"""Files for the format modules to read, and what they reported."""

import io
from dataclasses import dataclass

from runlake.transforms.model.files import File


@dataclass(slots=True, eq=False)
class MemoryFile(File):
    content: bytes = b""

    def open(self):
        return io.BytesIO(self.content)


def file_of(content, *, fresh=False, name="file"):
    data = content.encode() if isinstance(content, str) else content
    return MemoryFile(f"/results/{name}", name, len(data), 0.0, "", fresh=fresh, content=data)


def reported(file):
    return [(problem.code, problem.line) for problem in file.problems]


RESAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 from PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "colour codes": lambda text: "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in text.splitlines()),
}
"""Ways of saving a text that change neither its content nor its line numbers."""

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
