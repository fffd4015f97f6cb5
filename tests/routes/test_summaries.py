"""The routes through saved summaries. Some options are given when saving, and the rest when reading."""

from routes.checks import assert_rows, cases

import flatstat

# These options can wait until a summary is read, if it was saved with this key. It always knows the kinds.
LATE_KEYS = {"include": "name", "exclude": "name", "rename": "name", "names": "name", "category": "category"}


def test_one_summary_of_many_files(apart, seed, tmp_path):
    check(apart, seed, tmp_path, to_save=[apart.files])


def test_one_summary_of_one_file(joined, seed, tmp_path):
    check(joined, seed, tmp_path, to_save=[joined.files])


def test_a_summary_for_each_rank(apart, seed, tmp_path):
    check(apart, seed, tmp_path, to_save=apart.parts)


def test_a_summary_among_traces(apart, seed, tmp_path):
    first, second, third = apart.parts
    check(apart, seed, tmp_path, to_save=[first + third], traces=second)


def check(written, seed, folder, to_save, traces=()):
    """Saves a summary of each list of files in `to_save`, and reads those along with the `traces`."""
    for chance, options, expected in cases(seed, written):
        options.pop("exact", None)  # A summary has no calls to read again.
        late = late_options(chance, options)
        saving = saving_options(chance, options, late)
        print(f"Saved with {saving}")
        summaries = [folder / f"part-{letter}.flatstat" for letter in "abc"[: len(to_save)]]
        for files, summary in zip(to_save, summaries, strict=True):
            summary.unlink(missing_ok=True)  # an empty profile does not replace a summary
            flatstat.profile(files, **saving).write(summary)
        # Traces need every option. A summary remembers its own, and does not mind hearing them again.
        needed = options if traces or chance.random() < 0.3 else {"by", "percentiles", "imbalance", *late}
        profile = flatstat.profile([*summaries, *traces], **{name: options[name] for name in options if name in needed})
        # Names that merge after saving lose `outer_total`.
        may_be_null = ["outer_total"] if late & {"rename", "names"} else []
        assert_rows(profile.rows, expected, options, written.spans, may_be_null)


def late_options(chance, options):
    """An option cannot wait if one that is given earlier depends on the names that it makes."""
    late = {name for name in (*LATE_KEYS, "kind") if name in options and chance.random() < 0.7}
    early = options.keys() - late
    if early & {"include", "exclude", "within", "skip_first"}:
        late -= {"rename", "names"}
    if "names" in early:
        late -= {"rename"}
    return late


def saving_options(chance, options, late):
    """The summary has the keys that the late options need, and sometimes a spare one."""
    saving = {name: value for name, value in options.items() if name not in {"percentiles", *late}}
    spare = chance.choice([[], [], ["thread"], ["rank"]])
    saving["by"] = list(dict.fromkeys([*options["by"], *(LATE_KEYS[name] for name in sorted(late - {"kind"})), *spare]))
    if options.get("imbalance") and (late or saving["by"] != options["by"]):
        # Rows that are regrouped have an imbalance only if the summary keeps the ranks apart.
        saving |= {"imbalance": False, "by": list(dict.fromkeys([*saving["by"], "rank"]))}
    return saving
