"""Keep the passwords in sources' URLs out of the database, and pass them to git.

The database holds a source's URL with `****` in place of its user and password. The whole URL is in
a private file in `credentials/`, which no backup includes.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from django.conf import settings

from registry.models.sources import without_credentials

MASK = "****@"
_WITH_LOGIN = re.compile(
    r"""
    (?P<scheme> https?:// ) (?! git@ )     # https://
    (?P<login> [^/\s]+ ) @                 # me:token@
    (?P<host> [^/]* ) (?P<path> .* )       # example.com/engine.git
    """,
    re.VERBOSE,
)
_PASSWORD_IN_TEXT = re.compile(
    r"(?<=://) [^/\s:@]* : [^/\s]* @   # me:secret@ in https://me:secret@example.com", re.VERBOSE
)
_HELPER = (
    '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" '
    '"$ARENA_GIT_USER" "$ARENA_GIT_PASSWORD"; }; f'
)


def masked(url: str) -> str:
    """Return `url` as the database holds it, with `****` in place of any HTTP(S) login.

    The user of an ssh URL is no secret, and stays.
    """
    return without_credentials(url) if _WITH_LOGIN.fullmatch(url) else url


def masked_text(text: str) -> str:
    """Mask the login of every URL in the text that has a password."""
    return _PASSWORD_IN_TEXT.sub(MASK, text)


def keep(source_name: str, url: str) -> None:
    """Save the source's whole `url` in a private file on this host, if the URL has a login.

    A URL without a login deletes that file. A URL whose login is masked leaves it as it is.
    """
    if url == masked(url):
        if MASK not in url:
            forget(source_name)
        return
    path = _path(source_name)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(url.encode())
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def forget(source_name: str) -> None:
    """Delete the file with the source's credentials, if there is one."""
    _path(source_name).unlink(missing_ok=True)


def unmasked(source_name: str, stored_url: str) -> str:
    """Return `stored_url` with its login restored, or unchanged if this host lacks the login."""
    with suppress(FileNotFoundError):
        if masked(url := _path(source_name).read_bytes().decode()) == stored_url:
            return url
    return stored_url


def for_git(url: str) -> tuple[str, dict[str, str]]:
    """Return `url` without its login, and the environment variables that give git that login.

    git then sends the login to that server alone, also for submodules and Git LFS files. The login
    appears in no command line and in none of git's files.
    """
    if not (found := _WITH_LOGIN.fullmatch(url)):
        return url, {}
    server = found["scheme"] + found["host"]
    if MASK in url:
        return server + found["path"], {}
    user, _, password = map(unquote, found["login"].partition(":"))
    # A user name without a password is a token, unless one of the user's own credential helpers has
    # a password for it. An empty `helper=` turns those helpers off, so that they do not store a
    # password that is given here.
    settings_for_server = ("helper=" if password else f"username={user}", f"helper={_HELPER}")
    quoted = (_quoted(f"credential.{server}.{setting}") for setting in settings_for_server)
    # `git -c` passes its settings on in this variable. GIT_CONFIG_COUNT would need git 2.31.
    config = " ".join([os.environ.get("GIT_CONFIG_PARAMETERS", ""), *quoted]).strip()
    env = {"GIT_CONFIG_PARAMETERS": config, "ARENA_GIT_USER": user, "ARENA_GIT_PASSWORD": password}
    return server + found["path"], env


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"


def _path(source_name: str) -> Path:
    digest = hashlib.sha256(source_name.encode()).hexdigest()
    return Path(settings.ARENA_HOME, "credentials", digest)
