"""Fuzzes the loader of saved summaries: `summaries.py FOLDER SECONDS`.

Changes are made inside the compression, since its checksum would refuse nearly all others. Each input must give a
`FlatstatError`, or a profile that can be merged, drawn and written.
"""

import gzip
import random
import re
import sys
import time
import warnings
from pathlib import Path

import flatstat
from flatstat._analyses.options import ProfileKeywords

SAMPLES = Path(__file__).parents[2] / "sample_traces"
_SHAPES: list[tuple[str, ProfileKeywords]] = [
    ("ranks", {"sketch_size": 8, "imbalance": True, "kind": "kernel"}),
    ("ranks", {"sketch": "tdigest", "sketch_size": 8, "by": "name,rank", "include": "flux"}),
    ("trace.proto", {"sketch_size": 16, "by": "name,time:200ms", "max_names": 2, "names": "base"}),
    ("trace.proto", {"sketch_size": 8, "metric": "arg:bytes"}),
    ("wall_clock.json", {}),
]
_USES: list[ProfileKeywords] = [
    {},
    {"imbalance": True},
    {"by": "kind", "estimate": True},
    {"by": "name", "rename": "a=b", "unit": "ms"},
]
_TOKEN = re.compile(rb'"[^"]*"|[-+.\deE]+|null|\[[^\[\]]*\]')
_ODD = [
    b"0",
    b"-1",
    b"1",
    b"63",
    b"0.5",
    b"1e149",
    b"-1e308",
    b"NaN",
    b"9" * 19,
    b"9" * 200,
    b"null",
    b"true",
    b'""',
    b'"\\ud800"',
    b"[]",
    b"{}",
]


def mutated(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        text_end = content.find(b"\n", content.find(b"\n") + 1)
        tokens = list(_TOKEN.finditer(content, 0, max(text_end, 0)))
        if tokens and rng.random() < 0.7:
            token = rng.choice(tokens)
            content = (
                content[: token.start()]
                + rng.choice([rng.choice(_ODD), rng.choice(tokens)[0]])
                + content[token.end() :]
            )
        else:
            at = rng.randrange(rng.choice([0, max(text_end, 0)]), len(content))
            content = content[:at] + rng.randbytes(rng.choice([1, 1, 1, 1, 0, 8])) + content[at + 1 :]
    return content


def main(folder: Path, seconds: float) -> None:
    warnings.simplefilter("error")
    folder.mkdir(parents=True, exist_ok=True)
    seeds = [folder / f"seed-{index}.flatstat" for index in range(len(_SHAPES))]
    for seed, (name, keywords) in zip(seeds, _SHAPES, strict=True):
        flatstat.profile(SAMPLES / name, **keywords).write(seed)
    rng, end, case = random.Random(), time.monotonic() + seconds, folder / "last.flatstat"
    tried = loaded = 0
    while time.monotonic() < end:
        seed = rng.choice(seeds)
        first, packed = seed.read_bytes().split(b"\n", 1)
        case.write_bytes(first + b"\n" + gzip.compress(mutated(gzip.decompress(packed), rng), 1))
        tried += 1
        try:
            profile = flatstat.profile([case, seed][: rng.randint(1, 2)], **rng.choice(_USES))
            repr(profile)
            profile.write(folder / "out.json")
            loaded += 1
        except flatstat.FlatstatError:
            pass
    print(f"summaries: {tried} inputs, of which {loaded} loaded")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
