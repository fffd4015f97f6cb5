from flatstat._model.notices import Topic
from flatstat._reporters.terminal.notices import under_a_table

FILES = [f"a/long/path/to/run/node{index}/trace.json" for index in range(5)]
NOTE = Topic("overlaps", "{n} spans partly overlap another on the same thread")
LOSS = Topic("truncated", "{n} files end inside a record, and were read up to there", lost=True)


def messages(notices, *titles, width=80):
    return [notice.message for notice in under_a_table(notices, titles, width)]


def test_a_folder_that_the_title_names_is_not_repeated():
    notices = [Topic("files_chosen", "{n} files were read").notice(5, FILES), NOTE.notice(9, FILES[:2])]
    title, text = "5 files in a/long/path/to/run", "9 spans partly overlap another on the same thread"
    assert messages(notices, title, width=120) == [f"{text} (node0/trace.json, node1/trace.json)"]
    assert messages(notices, title) == [f"{text} (node0/trace.json, ...)"]


def test_a_loss_keeps_its_files():
    [message] = messages([LOSS.notice(2, FILES[:2])], "5 files in a/long/path/to/run")
    assert message.endswith("(node0/trace.json, node1/trace.json)")


def test_the_only_file_is_not_named_again():
    assert messages([NOTE.notice(9, FILES[:1])], FILES[0]) == [NOTE.notice(9).message]


def test_names_from_a_trace_are_left_alone():
    notice = NOTE.notice(9, ["gemm<float, 3>", "run/step", "x.y"])
    assert messages([notice], "2 files in a/long") == [notice.message]
