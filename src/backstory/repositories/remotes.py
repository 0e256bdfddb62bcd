"""One spelling for the many addresses of a hosted repository."""

import re

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|\w[\w.-]*)(?::\d*)?")
_SCP = re.compile(r"(?:[^/\\]*@)?(\[[0-9a-fA-F:.]+\]|\w[\w.-]+):(?!:)([^\\]+)")
_NORMAL = re.compile(r"(\w[\w-]*(?:\.[\w-]+)+)/([^/\\]+/[^\\]+)")
_SAME_HOST = {
    "altssh.bitbucket.org": "bitbucket.org",
    "altssh.gitlab.com": "gitlab.com",
    "ssh.dev.azure.com": "dev.azure.com",
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
}
_LONGEST_ADDRESS = 4096


def normal_remote(address: str) -> str | None:
    """Return `host/owner/repository`, or None for a local path or what is no address."""
    address = address.strip()
    if len(address) > _LONGEST_ADDRESS or not address.isprintable():
        return None
    if scheme := _SCHEME.match(address):
        # Cut at the last @, because people leave a / or an @ in a password unescaped.
        authority, _, path = address[scheme.end() :].rpartition("@")[2].partition("/")
        named = _HOST.fullmatch(authority.lower())
        if not named or scheme[1].lower() == "file":
            return None
        host = named[1]
    elif short := _SCP.fullmatch(address) or _NORMAL.fullmatch(address):
        host, path = short[1].lower(), short[2]
    else:
        return None
    host = _SAME_HOST.get(host, host)
    parts = [part for part in path.partition("?")[0].partition("#")[0].split("/") if part]
    if host == "dev.azure.com":
        parts = [part for part in parts if part not in ("v3", "_git")]
    path = "/".join(parts).removesuffix(".git").rstrip("/")
    return f"{host}/{path}" if path else None
