"""Build the wheel, install it read-only outside the checkout, and use it as a stranger would.

Give the path of another Python to check with that one, and then what to install if not the wheel.
"""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path


def run(*words, **options):
    subprocess.run([str(word) for word in words], check=True, **options)


def main(python=sys.executable, source=None):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        if source is None:
            run(sys.executable, "-m", "build", "--outdir", home / "dist", Path(__file__).parents[1])
            (source,) = home.glob("dist/*.whl")
        run(python, "-m", "venv", home / "env")
        scripts = home / "env" / ("Scripts" if os.name == "nt" else "bin")
        run(scripts / "python", "-m", "pip", "install", "--quiet", source)
        (package,) = home.glob("env/**/site-packages/weibo_weak")
        assert (package / "py.typed").exists()
        # Root may write anywhere, so a file also takes the place of each folder for caches.
        for folder in [path.parent for path in package.rglob("__init__.py")]:
            cache = folder / "__pycache__"
            if cache.exists():
                cache.rename(folder / "__compiled__")
            cache.touch()
            folder.chmod(stat.S_IRUSR | stat.S_IXUSR)
        options = {"cwd": home, "env": {**os.environ, "XDG_CACHE_HOME": str(home / "cache")}}
        data = package / "data"
        run(scripts / "weibo-weak", "demo", **options)
        gold = [
            "--gold",
            data / "train.csv",
            "--dev",
            data / "dev.csv",
            "--test",
            data / "test.csv",
        ]
        paper = ["run", "paper", "--dump", data / "dump.jsonl", *gold, "--out", "paper"]
        run(scripts / "weibo-weak", *paper, **options)
        assert (home / "paper/report.html").exists()


if __name__ == "__main__":
    main(*sys.argv[1:])
