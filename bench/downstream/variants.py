"""The files that are compared: an original, and what Regraft and the peers make of it."""

import functools
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.peers import IMPORTS
from tests.harness import REGRAFT

ORIGINAL, OURS = "original", "regraft"

Variants = dict[str, Path]


@functools.cache
def peer_output(peer: str, source: Path, cache: Path) -> Path | None:
    """A peer takes up to minutes, so its output is kept, and so is the fact that it failed."""
    target = cache / peer / source.name
    failure = target.with_suffix(".failed")
    if not target.exists() and not failure.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache) as scratch, redirect_stdout(sys.stderr):
            try:
                IMPORTS[peer]()(source, Path(scratch) / source.name)
            except Exception as error:  # The peers' exceptions share no narrower base.
                failure.write_text(f"{error}\n")
                print(f"{peer} fails on {source.name}", file=sys.stderr)
            else:
                for made in sorted(Path(scratch).iterdir(), reverse=True):
                    made.rename(target.with_name(made.name))
    return target if target.exists() else None


@dataclass
class Tools:
    """Who optimizes. Each of `trials` is a further run of Regraft, with those options."""

    peers: Sequence[str]
    trials: Sequence[str]
    cache: Path

    @property
    def names(self) -> list[str]:
        return [ORIGINAL, OURS, *self.trials, *self.peers]

    @contextmanager
    def variants(self, source: Path) -> Iterator[Variants]:
        """The files by tool, without those of peers that failed. Regraft's are temporary."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.cache) as scratch:
            found = {ORIGINAL: source}
            for index, trial in enumerate(["", *self.trials]):
                target = found[trial or OURS] = Path(scratch) / f"{index}.onnx"
                subprocess.run([REGRAFT, source, target, "--quiet", *trial.split()], check=True)
            for peer in self.peers:
                if output := peer_output(peer, source, self.cache):
                    found[peer] = output
            yield found
