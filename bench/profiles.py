"""Times what `--runtime onnxruntime` gives, and what it costs. Prints Markdown.

usage: python -m bench.profiles FOLDER [--prepare] NAME_PATTERN_OR_GROUP...

The rival is the fastest of the original and every peer's output, in ONNX Runtime with its own
optimizations, on one thread. The peers' outputs are kept in FOLDER/peers, and --prepare stops once
they are made. A model with a cache is timed on a step after 2,048 tokens, and on such a prompt.
"""

import sys
import tempfile
import time
from pathlib import Path

import onnxruntime as ort

from bench.attention import feed_for
from bench.judge import Array, structure
from bench.models.catalog import provide, select
from bench.peers import FUSERS, PEERS
from bench.process import CommandError, run
from tests.harness import REGRAFT, session

CONTEXT = 2048
PROFILE = ["--runtime", "onnxruntime"]
OURS = {"profile": PROFILE, "profile 23": [*PROFILE, "--opset", "23"]}
Feed = dict[str, Array]


def rivals(source: Path) -> dict[str, Path]:
    """The original, and the outputs of the peers that give one."""
    found = {"original": source}
    for peer in [*PEERS, *FUSERS]:
        target = source.parent / "peers" / f"{source.stem}.{peer}.onnx"
        tried = target.with_suffix(".tried")
        if not tried.exists():
            target.parent.mkdir(exist_ok=True)
            try:
                run([sys.executable, "-m", "bench.peers", peer, source, target], 1800)
            except CommandError as error:
                print(f"{source.stem}, {peer}: {error}", file=sys.stderr)
                target.unlink(missing_ok=True)
            tried.touch()
        if target.exists():
            found[peer] = target
    return found


def least_seconds(
    runners: dict[str, ort.InferenceSession], feed: Feed, budget: float, turns: int = 3
) -> dict[str, float]:
    """They take `turns` turns, and more until each has had about `budget` seconds."""
    least: dict[str, float] = {}
    start = time.thread_time()
    while turns > 0 or time.thread_time() - start < budget * len(runners):
        turns -= 1
        for name, runner in runners.items():
            inputs = {value.name: feed[value.name] for value in runner.get_inputs()}
            before = time.thread_time()
            runner.run(None, inputs)
            least[name] = min(least.get(name, float("inf")), time.thread_time() - before)
    return least


def compare(name: str, work: str, least: dict[str, float]) -> None:
    rival = min((each for each in least if each not in OURS), key=least.__getitem__)
    ours = [
        f"{least[each] * 1e3:.2f} | {least[rival] / least[each]:.2f}" if each in least else " | "
        for each in OURS
    ]
    print(
        f"| {name} | {work} | {rival} | {least[rival] * 1e3:.2f} | {' | '.join(ours)} |", flush=True
    )


def time_inference(source: Path, scratch: Path) -> None:
    model, paths = structure(source), rivals(source)
    for name, options in OURS.items():
        paths[name] = scratch / f"{name}.onnx"
        run([REGRAFT, source, paths[name], "--quiet", *options], 600)
    runners = {}
    for name, path in paths.items():
        try:
            runner = session(path, optimizing=True)
            least_seconds({name: runner}, feed_for(model, 1, 4, 2), 0, 1)
            runners[name] = runner
        except Exception:  # ONNX Runtime's exceptions share no narrower base.
            if name == "profile":  # "profile 23" may meet a kernel that ONNX Runtime lacks.
                raise
            print(f"{source.stem}: the output of {name} does not run", file=sys.stderr)
    if not any(value.name.startswith("past") for value in model.graph.input):
        compare(source.stem, "128 tokens", least_seconds(runners, feed_for(model, 1, 128, 0), 0.5))
        return
    compare(source.stem, "step", least_seconds(runners, feed_for(model, 1, 1, CONTEXT), 0.6))
    trial = least_seconds(runners, feed_for(model, 1, CONTEXT // 4, 0), 0, 1)
    if trial["original"] > 1:  # A whole prompt takes long, so only two rivals go on.
        best = sorted((each for each in trial if each not in OURS), key=trial.__getitem__)[:2]
        runners = {name: runners[name] for name in [*best, *OURS] if name in runners}
    compare(source.stem, "prompt", least_seconds(runners, feed_for(model, 1, CONTEXT, 0), 1.2))


def time_optimizing(source: Path, scratch: Path) -> None:
    least = [float("inf")] * 2
    for _ in range(5):
        for at, options in enumerate([[], PROFILE]):
            target = scratch / "timed.onnx"
            target.unlink(missing_ok=True)
            least[at] = min(least[at], run([REGRAFT, source, target, "--quiet", *options], 600))
    plain, profile = least
    print(f"| {source.stem} | {plain * 1e3:.1f} | {profile * 1e3:.1f} | {profile / plain:.2f} |")


def main(folder: Path, names: list[str]) -> None:
    sources = [provide(name, folder) for name in names]
    with tempfile.TemporaryDirectory() as scratch:
        print("| Model | Plain run, ms | With the profile | Ratio |\n|---|---|---|---|")
        for source in sources:
            time_optimizing(source, Path(scratch))
        print("\n| Model | Work | Rival | ms | Profile, ms | Speed | With opset 23, ms | Speed |")
        print("|---" * 8 + "|")
        for source in sources:
            time_inference(source, Path(scratch))


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--prepare"]
    if len(words) < 2:
        sys.exit(__doc__)
    if "--prepare" in sys.argv:
        for selected in select(words[1:]):
            rivals(provide(selected, Path(words[0])))
    else:
        main(Path(words[0]), select(words[1:]))
