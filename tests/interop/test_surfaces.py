"""The public surfaces are as recorded. ROWMARK_UPDATE=1 records a change on purpose."""

import dataclasses
import inspect
import json
import os
import re
import subprocess

import rowmark
from harness.rowmark import PROJECT, binary


def assert_recorded(path, text):
    file = PROJECT / path
    if os.environ.get("ROWMARK_UPDATE"):
        file.write_text(text)
    assert text == file.read_text()


def run(*words):
    done = subprocess.run([binary(), *words], env={}, capture_output=True, text=True, check=True)
    return "\n".join(line.rstrip() for line in done.stdout.splitlines())


def commands(*parent):
    listed = run(*parent, "--help").partition("Commands:")[2].partition("Options:")[0]
    return [name for name in re.findall(r"^  (\w+)", listed, re.MULTILINE) if name != "help"]


def test_the_commands_and_procedures(con):
    general = run("-h")
    shared = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", general, re.MULTILINE))

    def own_help(command):
        lines = run(*command.split(), "-h").splitlines()
        kept = (
            it
            for it in lines
            if it != "Audit:" and not shared & set(it.split()[:2]) & set(it[:20].split())
        )
        return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).replace("Options:\n\n", "")

    procedures = con.sql("CALL system.procedures()").to_pylist()
    names = []
    for name in commands():
        names += [name, *(f"{name} {inner}" for inner in commands(name))]
    parts = [
        "# Commands and procedures",
        "Generated from `--help` and `CALL system.procedures()`.",
        f"```\n{general.partition('Examples:')[0].strip()}\n```",
        *(f"## {name}\n\n```\n{own_help(name)}\n```" for name in names),
        "## Procedures\n\nArguments go by position or by `name =>`. Brackets mean optional.",
        "| `CALL system.` | Parameters |\n|---|---|\n"
        + "\n".join(f"| `{it['procedure']}` | `{it['parameters'] or ' '}` |" for it in procedures),
    ]
    assert_recorded("docs/commands.md", "\n\n".join(parts) + "\n")


def test_each_command_has_an_example():
    for name in commands():
        assert f"rowmark {name}" in run(name, "--help").partition("Example")[2], name
    assert run("--version") == f"rowmark {rowmark.__version__}"


def test_bash_completes_a_flag():
    script = f"""source <({binary()} completions bash)
        COMP_WORDS=(rowmark erase --dry); COMP_CWORD=2; _rowmark rowmark --dry erase
        echo $COMPREPLY"""
    assert subprocess.check_output(["bash", "-c", script], text=True) == "--dry-run\n"


def test_the_routes(api):
    document = api.request("GET", "/openapi.json").json()
    assert_recorded("docs/openapi.json", json.dumps(document, indent=1, sort_keys=True) + "\n")


def describe(name, thing):
    if isinstance(thing, property):
        yield name
    elif inspect.isfunction(thing):
        signature = inspect.signature(thing)
        bare = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
        yield f"{name}{inspect.Signature(bare)}"
    elif inspect.isclass(thing):
        yield f"class {name}({thing.__base__.__name__})"
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for member, value in vars(thing).items():
            if member[0] != "_" or member in ("__iter__", "__enter__", "__arrow_c_stream__"):
                yield from describe(f"{name}.{member}", value)
    else:
        yield name


def test_the_python_package():
    lines = [line for name in rowmark.__all__ for line in describe(name, getattr(rowmark, name))]
    assert_recorded("tests/surfaces/python.txt", "\n".join(lines) + "\n")
