"""The Django settings of the suite: the product's settings, with a temporary data directory.

The suite uses SQLite, or the PostgreSQL server named by ARENA_TEST_DATABASE_URL.
"""

import atexit
import os
import shutil
import sys
import tempfile

# Without cached byte code, every command that a test starts would compile the product again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

_scratch = tempfile.mkdtemp(prefix="arena-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
# The developer's own ARENA_ variables could point the tests at real data or at a real site.
for _name in [name for name in os.environ if name.startswith("ARENA_") and "_TEST_" not in name]:
    del os.environ[_name]
os.environ["ARENA_HOME"] = _scratch
os.environ["DATABASE_URL"] = os.environ.get("ARENA_TEST_DATABASE_URL", "")

from arena.settings import *  # noqa: E402, F403
from arena.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # The test database is a file and not in memory, so that real processes can share it.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/test.sqlite3"}
    # The test database need not survive a power cut. Real processes keep the product's setting.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    # Reversing unsorted rows exposes code that relies on their order.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA reverse_unordered_selects=ON"
ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]
# Without this setting, each test client begins by listing every static file.
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",  # The real hasher is slow on purpose.
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]
