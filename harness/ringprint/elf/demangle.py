"""Turns a symbol of C++ or Rust into a name that fits on a line of a story."""

import functools
import re
from contextlib import suppress

# Each reference to an earlier part can double a name, so a short symbol can stand for terabytes.
_REFERENCE = re.compile(r"[STB][0-9A-Za-z]{0,2}_|Dp|sp")
_MOST_REFERENCES = 20
_SCOPE = re.compile(r"_ZZ?N?K?(St)?|(\d{1,4})")
_NOISE = re.compile(r"(?<=std::)__(?:1|cxx11)::|\(anonymous namespace\)::|\[abi:\w+]|::h\w{16}$")
_LAMBDA = re.compile(r"(?:\$_\d+|'lambda\d*')(?:::operator\(\))?")
_OPERATOR = re.compile(r"\boperator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| )")
_BRACKETED = re.compile(r"<[^<>]*>|\([^()]*\)(?: const| volatile| &&?)*")
_RUST_ESCAPE = re.compile(r"(?:(?<![^:])_)?\$(u[2-7][0-9a-f]|SP|BP|RF|LT|GT|LP|RP|C)\$")
_RUST_SIGNS = dict(zip(("SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"), "@*&<>(),", strict=True))
_PREFACE = re.compile(r"(?:[\w -]+? (?:for|to) )?")  # as in "guard variable for"


@functools.lru_cache(maxsize=4096)
def plain_name(symbol: str) -> str:
    """Its scopes and its name, without the types of templates, parameters and the result."""
    if not symbol.startswith(("_Z", "_R")):
        return symbol
    from pycxxfilt import demangle

    name = None
    if len(_REFERENCE.findall(symbol)) <= _MOST_REFERENCES:
        with suppress(ValueError):
            name = demangle(symbol.partition(".")[0])
    name = _without_types(_NOISE.sub("", name or _leading_scopes(symbol)))
    return _unescaped(name) or symbol


def _unescaped(name: str) -> str:
    """Rust writes its names as those of C++, with codes for the signs that cannot be in one."""
    signs = _RUST_ESCAPE.sub(
        lambda code: _RUST_SIGNS.get(code[1]) or chr(int(code[1][1:], 16)), name
    )
    return name if signs == name else signs.replace("..", "::")


def _leading_scopes(symbol: str) -> str:
    """Those before the first template."""
    scopes, at = [], 0
    while found := _SCOPE.match(symbol, at):
        at = found.end() + int(found[2] or 0)
        scopes.append("std" if found[1] else symbol[found.end() : at])
    return "::".join(filter(None, scopes))


def _without_types(name: str) -> str:
    name = name.partition(" requires ")[0]
    operators = _OPERATOR.findall(name)  # whose brackets do not pair, so they stand aside
    numbers = iter(range(len(operators)))
    name, removed = _OPERATOR.sub(lambda _: f"\0{next(numbers)}\0", name), 1
    while removed:
        name, removed = _BRACKETED.subn("", name)
    preface = next(_PREFACE.finditer(name))[0]
    name = preface + name.removeprefix(preface).rpartition(" ")[2]
    return _LAMBDA.sub("lambda", re.sub(r"\0(\d+)\0", lambda at: operators[int(at[1])], name))
