from fixit_pickle import progress
from fixit_pickle.cli import status_line
from support.trees import findings


def heard_during_a_check(listen):
    token = progress.listener.set(listen)
    try:
        findings("import os\n", "main-guard")
    finally:
        progress.listener.reset(token)


def test_a_long_run_says_what_it_does_and_leaves_the_line_blank(monkeypatch, capsys):
    monkeypatch.setattr(status_line, "_PATIENCE_S", 0)
    heard_during_a_check(status_line.StatusLine())
    shown = [text for text in capsys.readouterr().err.split("\r") if text]
    assert [text.strip() for text in shown] == [
        "Reading files: 0%",
        "Checking async-keyword",
        "Checking main-guard",
        "Checking lost-trail",
        "",
    ]
    assert len(shown[-1]) == len("Checking main-guard")


def test_a_short_run_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(status_line, "_PATIENCE_S", 3600)
    heard_during_a_check(status_line.StatusLine())
    assert capsys.readouterr().err == ""
