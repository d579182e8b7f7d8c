"""Files that stand for Python objects. They are named by their content, and are saved beside the results."""

import atexit
import hashlib
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

DIGEST = "[0-9a-f]{12}"
_NAME = re.compile(rf"\w+-{DIGEST}\.(parquet|graphml|py)")


@cache
def folder() -> Path:
    path = Path(tempfile.mkdtemp(prefix="motesim-")).resolve()
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def write(stem: str, suffix: str, content: bytes) -> str:
    name = f"{re.sub(r'[^0-9A-Za-z]', '_', stem)[:40]}-{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
    folder().mkdir(mode=0o700, exist_ok=True)  # a long session may outlast the system's tidying
    if not (folder() / name).exists():
        with tempfile.NamedTemporaryFile(dir=folder(), delete=False) as file:
            file.write(content)
        Path(file.name).replace(folder() / name)
    return name


def stands_for_object(path: Path | str) -> bool:
    return bool(_NAME.fullmatch(Path(path).name))
