"""Check that the product works when it is installed from its wheel and from git.

Run this script as `python -m tests.installed`. Each installation gets a new virtual environment
outside the checkout, so that a file which is missing from the package is noticed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).parent.parent
PAGES = [
    "admin/login/",
    "static/arena/theme.css",
    "static/admin/css/base.css",
    "static/plotly/plotly.min.js",
]


def check(source, folder):
    """Install `source` with pip into a new venv in `folder`, and try `demo` and `serve` there."""
    env = {
        k: v for k, v in os.environ.items() if not k.startswith(("ARENA_", "DATABASE_", "PYTHON"))
    }
    run_options = {"cwd": folder, "env": env | {"XDG_DATA_HOME": str(folder / "data")}}
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "install", "-q", "--disable-pip-version-check"]
    subprocess.run(
        [*pip, "--only-binary", ":all:", "-c", ROOT / "requirements.txt", source], check=True
    )
    arena = folder / "venv/bin/arena"
    subprocess.run([arena, "demo"], check=True, **run_options)
    assert b"[FEN " in subprocess.check_output([arena, "export"], **run_options), "no built-in book"
    assert b"built-in unbalanced" in subprocess.check_output([arena, "book", "list"], **run_options)
    assert (folder / "data/engine-arena/arena.sqlite3").exists()
    with subprocess.Popen(
        [arena, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True, **run_options
    ) as serve:
        try:
            site = next(line for line in serve.stdout if line.startswith("Serving")).split()[1]
            bodies = [urlopen(site + page, timeout=60).read() for page in PAGES]
            assert b"arena/theme.css" in bodies[0], "the templates are not ours"
        finally:
            serve.terminate()
    assert serve.returncode == 0
    print(f"Installed from {Path(source).name}: demo and serve work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "build", "-q", "--outdir", scratch, ROOT], check=True)
        for name, source in {
            "wheel": next(Path(scratch).glob("*.whl")),
            "git": f"git+file://{ROOT}",
        }.items():
            Path(scratch, name).mkdir()
            check(str(source), Path(scratch, name))
