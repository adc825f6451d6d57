"""The commands for getting started."""

from dataclasses import asdict
from pathlib import Path

import click
from click.shell_completion import get_completion_class

import ringprint
from ringprint.base.errors import NoAnswer
from ringprint.base.text import printable, shell_line
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.terminal import Terminal


@command("ringprint doctor")
def doctor(terminal: Terminal) -> Answer:
    """Check, by booting, that this machine can run ringprint."""
    from ringprint.api.answers import error_json

    findings = ringprint.doctor(progress=terminal.progress)
    failed = [finding for finding in findings if finding.status == "failed"]
    error = (
        NoAnswer("\n".join(f"{each.name}: {each.detail}" for each in failed)) if failed else None
    )
    if not terminal.as_json:
        from ringprint.cli.views.results import findings_view

        terminal.show(*findings_view(findings))
    data = {"findings": [asdict(finding) for finding in findings], **error_json(error)}
    return Answer(data, error.exit_code if error else 0)


@command("ringprint new counter", "ringprint run counter.toml")
@click.argument("name", type=PATH)
def new(terminal: Terminal, name: Path) -> Answer:
    """Start a scenario from a template.

    It writes NAME.toml, and an example NAME.c unless you have one.
    """
    from ringprint.api.template import write_template

    files = write_template(name)
    terminal.show(
        *(f"wrote {printable(path)}" for path in files),
        f"\nTo run it: {shell_line(['ringprint', 'run', files[0]])}",
    )
    return Answer({"files": [str(path) for path in files]})


@command(
    'eval "$(ringprint completion bash)"',
    "ringprint completion fish > ~/.config/fish/completions/ringprint.fish",
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(terminal: Terminal, shell: str) -> Answer:
    """Print the script that makes a shell complete commands."""
    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    script = completer(root, {}, "ringprint", "_RINGPRINT_COMPLETE").source()
    terminal.list(script.splitlines())
    return Answer({"script": script})
