"""Small programs and scenarios for the tests of `explore`."""

from support import answer, write

HEADERS = "assert fcntl pthread sched stdatomic stdio stdlib string sys/random time unistd"


def two_threads(folder, first, second, shared="", at_end=""):
    """A program whose main thread starts and joins two others, with these bodies."""
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    return write(
        folder / "pair.c",
        f"""{includes}{shared}
        void *first(void *unused) {{ {first} return unused; }}
        void *second(void *unused) {{ {second} return unused; }}
        int main(void) {{
            pthread_t a, b;
            pthread_create(&a, NULL, first, NULL);
            pthread_create(&b, NULL, second, NULL);
            pthread_join(a, NULL);
            pthread_join(b, NULL);
            {at_end}
        }}
        """,
    )


def with_expect(program, expect, more=""):
    text = f'[program]\nsources = ["{program.name}"]\n{more}\n[expect]\n{expect}\n'
    return write(program.with_suffix(".toml"), text)


def failures(*arguments):
    return answer("explore", *arguments, status=1)["failures"]
