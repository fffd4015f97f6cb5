"""The CSV files of rocprofv3. Ranks are joined as in a conversion of merged databases, by a `Guid` for each."""

import pandas as pd
from routes.writers.labels import labelled
from routes.writers.rocpd import CATEGORIES


def write(stem, spans):
    # These files have no place for the size of a copy.
    spans = labelled(spans, CATEGORIES, "{tid}", "Agent {device} queue 1").assign(bytes="")
    spans.loc[spans["kind"] == "copy", "thread"] = "Copies to agent " + spans["device"]
    common = {"Guid": "guid" + spans["rank"].astype(str)} if spans["rank"].nunique() > 1 else {}
    common |= {"Correlation_Id": spans["correlation"], "Start_Timestamp": spans["start"]}
    common |= {"End_Timestamp": spans["start"] + spans["duration"]}
    host = {"Domain": spans["category"], "Function": spans["name"], "Process_Id": 500, "Thread_Id": spans["tid"]}
    agent = "Agent " + spans["device"]
    kernel = {"Kind": spans["category"], "Kernel_Name": spans["name"], "Agent_Id": agent, "Queue_Id": 1}
    kernel |= {f"Grid_Size_{axis}": spans["grid_size"].str.findall(r"\d+").str[at] for at, axis in enumerate("XYZ")}
    copy = {"Kind": spans["category"], "Direction": spans["name"], "Destination_Agent_Id": agent}
    contents = {
        "marker_api": (["range", "host"], host),
        "hip_api": (["api"], host),
        "kernel": (["kernel"], kernel),
        "memory_copy": (["copy"], copy),
    }
    files = []
    for content, (kinds, columns) in contents.items():
        files.append(stem.with_name(f"{stem.name}_{content}_trace.csv"))
        pd.DataFrame(columns | common)[spans["kind"].isin(kinds)].to_csv(files[-1], index=False)
    return files, spans
