"""Mutation testing of the code that decides which rows are kept.

A mutant has one operator changed. A build takes minutes, so all mutants go into one build, each behind a switch:
`a < b` becomes `if is_mutant(7) { a <= b } else { a < b }`. Each mutant then meets the tests that reach it, quickest
first. The run fails if a mutant passes them all, unless `survivors.toml` gives its reason.

The sources are changed during the build and then put back. Mutants that were caught are not tried again until
`target/mutation` is removed. It needs the packages `tree-sitter` and `tree-sitter-rust`.
"""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import tomllib
import tree_sitter_rust
from tree_sitter import Language, Node, Parser

SURVIVORS = Path("tests/mutation/survivors.toml")
SWITCH = Path("tests/mutation/switch.rs")
SWITCH_HOME = Path("vm/src/lib.rs")
STATE = Path("target/mutation")

CHANGES = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&",
    "&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<", "&=": "|=", "|=": "&=", "+=": "-=",
    "+": "-", "-": "+", "*": "/", "/": "*", "%": "/",
}  # fmt: skip

# A test that takes this many times as long as it did, and some seconds more, is taken to hang.
HANG_FACTOR = 4
HANG_SECONDS = 3

# A mutant may allocate without end.
MAX_BYTES = 8 << 30


@dataclass
class Test:
    """A test of the suite, as it ran without a mutant."""

    name: str
    seconds: float
    reached: set[int]


@dataclass
class Mutator:
    """Rewrites source files, and numbers their mutants in the order in which it meets them."""

    left_out: set[int]
    names: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def rewrite(self, path: Path, source: bytes) -> str:
        root = Parser(Language(tree_sitter_rust.language())).parse(source).root_node
        crate = "crate" if path.parts[0] == "vm" else "tamis_vm"

        def visit(node: Node, function: str | None) -> str:
            if node.type == "function_item":
                function = text_of(node.child_by_field_name("name"))
            if node.type == "const_item":
                function = None
            changed = mutated(node) if function else None
            number = len(self.names)
            if changed:
                self.add_name(f"{path} {function}: {' '.join(changed.split())}")
            pieces = []
            start = node.start_byte
            for child in node.children:
                pieces += [source[start : child.start_byte].decode(), visit(child, function)]
                start = child.end_byte
            own = "".join(pieces) + source[start : node.end_byte].decode()
            if not changed or number in self.left_out:
                return own
            return f"(if {crate}::is_mutant({number}) {{ {changed} }} else {{ {own} }})"

        return visit(root, None)

    def add_name(self, name: str) -> None:
        self.counts[name] += 1
        self.names.append(name if self.counts[name] == 1 else f"{name} #{self.counts[name]}")


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def mutated(node: Node) -> str | None:
    """The text of an expression with its operator changed, if it has one."""
    if node.type == "unary_expression" and node.children[0].type == "!":
        return f"/* no ! */ {text_of(node.children[1])}"
    if node.type not in ("binary_expression", "compound_assignment_expr"):
        return None
    operator = CHANGES.get(text_of(node.child_by_field_name("operator")))
    sides = [node.child_by_field_name(side) for side in ("left", "right")]
    left, right = (f"({text_of(s)})" if s and s.type == "binary_expression" else text_of(s) for s in sides)
    return f"{left} {operator} {right}" if operator else None


def blamed(messages: list[dict]) -> Iterator[int]:
    """The mutant at or before each of the compiler's errors."""
    for message in messages:
        if message["reason"] == "compiler-message" and message["message"]["level"] == "error":
            for span in message["message"]["spans"]:
                if span["is_primary"]:
                    before = Path(span["file_name"]).read_bytes()[: span["byte_start"]]
                    yield int(re.findall(rb"is_mutant\((\d+)\)", before)[-1])


def build(paths: list[Path]) -> tuple[str, dict[int, str]]:
    """Builds the suite with the mutants that compile. Returns its program, and their names."""
    sources = {path: path.read_bytes() for path in [*paths, SWITCH_HOME]}
    command = "cargo test --workspace --test suite --no-run --message-format=json".split()
    left_out: set[int] = set()
    try:
        SWITCH_HOME.write_bytes(sources[SWITCH_HOME] + SWITCH.read_bytes())
        while True:
            mutator = Mutator(left_out)
            for path in paths:
                path.write_text(mutator.rewrite(path, sources[path]))
            result = subprocess.run(command, stdout=subprocess.PIPE)
            messages = [json.loads(line) for line in result.stdout.splitlines()]
            if result.returncode == 0:
                break
            broken = set(blamed(messages)) - left_out
            if not broken:
                sys.exit("The suite does not build.")
            left_out |= broken
    finally:
        for path, source in sources.items():
            path.write_bytes(source)
    suite = next(m["executable"] for m in messages if m.get("executable") and m["target"]["name"] == "suite")
    return suite, {number: name for number, name in enumerate(mutator.names) if number not in left_out}


def passes(suite: str, test: str, variables: dict[str, str], timeout: float | None) -> bool:
    """Runs one test, and stops it with all of its children if it hangs."""
    command = [suite, "--exact", test]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | variables, stdout=quiet, stderr=quiet, process_group=0) as process:
        try:
            return process.wait(timeout) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return False


def survey(suite: str, name: str) -> Test:
    """Runs a test without a mutant, to learn its time and the mutants that it reaches."""
    log = STATE.absolute() / f"{name}.reached"
    log.write_text("")
    start = time.monotonic()
    if not passes(suite, name, {"TAMIS_MUTANTS_REACHED": str(log)}, None):
        sys.exit(f"{name} fails without a mutant.")
    return Test(name, time.monotonic() - start, set(map(int, log.read_text().split())))


def is_caught(suite: str, tests: list[Test], number: int) -> bool:
    variables = {"TAMIS_MUTANT": str(number)}
    reaching = (test for test in tests if number in test.reached)
    return not all(passes(suite, t.name, variables, HANG_FACTOR * t.seconds + HANG_SECONDS) for t in reaching)


def main() -> None:
    os.chdir(Path(__file__).parents[2])
    settings = tomllib.loads(SURVIVORS.read_text())
    explained = {name for group in settings["survivors"] for name in group["mutants"]}
    suite, mutants = build([Path(path) for path in settings["files"]])
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))

    STATE.mkdir(parents=True, exist_ok=True)
    caught_file = STATE / "caught"
    caught_file.touch()
    caught = set(caught_file.read_text().splitlines())
    listing = subprocess.run([suite, "--list", *settings["tests"]], capture_output=True, text=True, check=True)
    names = re.findall(r"^(\S+): test$", listing.stdout, re.MULTILINE)
    untried = [number for number, name in mutants.items() if name not in caught | explained]
    with ThreadPoolExecutor(os.cpu_count()) as pool, caught_file.open("a") as log:
        tests = sorted(pool.map(lambda name: survey(suite, name), names), key=lambda test: test.seconds)
        for number, verdict in zip(untried, pool.map(lambda n: is_caught(suite, tests, n), untried), strict=True):
            if verdict:
                caught.add(mutants[number])
                print(mutants[number], file=log, flush=True)
            else:
                print("survived:", mutants[number], flush=True)

    every = set(mutants.values())
    unexplained = every - caught - explained
    print(f"{len(every)} mutants: {len(every & caught)} caught, {len(unexplained)} survive without a reason")
    sys.exit(bool(unexplained))


if __name__ == "__main__":
    main()
