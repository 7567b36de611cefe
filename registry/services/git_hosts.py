"""Build links to a repository's web pages on GitHub, GitLab or Gitea."""

import re
from contextlib import suppress

from registry.models import Build
from registry.services import git
from registry.services.git import GitError, Repository

_ADDRESS = re.compile(
    r"""
    (?: (?P<scheme> https? ) :// | (?P<ssh> (?: ssh | git ) :// ) )?     # https://
    (?: [^/]* @ )?                                                       # me:token@
    (?P<host> [a-z0-9] [a-z0-9.-]* )                                     # github.com
    (?(scheme) (?P<port> : \d+ )? / | (?(ssh) (?: : \d+ )? / | : /? ) )  # /, or the : of git@host:
    (?P<path> [\w.-]+ (?: / [\w.-]+? )+ ) (?: \.git )? /?                # me/engine.git
    """,
    re.VERBOSE | re.IGNORECASE,
)
# These hosts use other URL layouts. Any other host may be a team's own GitLab or Gitea.
_OTHER_HOSTS = re.compile(r"bitbucket|sr\.ht|azure|visualstudio|googlesource|sourceforge")


def page_of(url: str) -> str:
    """Return the web page of the repository with the git URL `url`, or "" if none is known.

    The result has no credentials.
    """
    found = _ADDRESS.fullmatch(url)
    if git.is_local(url) or not found or _OTHER_HOSTS.search(found["host"]):
        return ""
    return f"{found['scheme'] or 'https'}://{found['host']}{found['port'] or ''}/{found['path']}"


def page_with(repository: Repository, commit_id: str) -> str:
    """Return the web page of a repository that has the commit `commit_id`, or "" if none is known.

    For a local repository, that is its origin's page, provided that the commit has been pushed.
    """
    if not git.is_local(repository.url):
        return page_of(repository.url)
    with suppress(GitError):
        if page := page_of(repository.setting("remote.origin.url")):
            pushed = ("for-each-ref", "--count=1", "--contains", commit_id, "refs/remotes/origin")
            return page if repository.git(*pushed) else ""
    return ""


def diff_url(new: Build | None, base: Build | None) -> str:
    """Return the URL of the web page that compares the commits of `base` and `new`.

    Return "" unless they are different commits with the same repository page.
    """
    if (
        not (new and base and new.web_url)
        or new.web_url != base.web_url
        or new.commit == base.commit
    ):
        return ""
    # Two dots compare the two trees. Three would compare the new one with their common ancestor.
    place = "-/compare" if "gitlab" in new.web_url.split("/")[2] else "compare"
    return f"{new.web_url}/{place}/{base.commit}..{new.commit}"
