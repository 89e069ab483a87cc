"""Bad input gets one line that names the cause and the fix, and exit status 2."""

import shlex

import numpy as np
import pytest

from gpusbm.cli import main

BLOCKS, EDGES = "--n 100 --k 2", "--p 0.3 --q 0.1"
GOOD = f"{BLOCKS} {EDGES}"


@pytest.mark.parametrize(
    ("command", "cause", "fix"),
    [
        ("", "COMMAND", "gpusbm --help"),
        ("estimat", "'estimat'", "estimate"),
        (f"estimate {GOOD} --trails 3", "'--trails'", "Did you mean --trials?"),
        (f"estimate {GOOD} --trials", "expected one argument", "gpusbm estimate --help"),
        (f"estimate {GOOD} --trials 0", "trials=0", "at least 1"),
        (f"estimate {GOOD} --method trimed", "'trimed'", "Did you mean 'trimmed'?"),
        (f"estimate {GOOD} --method centered --tau 3", "tau is no option", "Drop it"),
        (f"estimate {GOOD} --device tpu", "'tpu'", "Choose from"),
        (f"estimate {GOOD} --max-memory lots", "'lots'", "2GB"),
        (f"estimate {GOOD} --max-memory 1kB", "max_memory is 0.001 MB", "Raise it"),
        (f"estimate --n 1.5 --k 2 {EDGES}", "'1.5'", "like 1000"),
        (f"estimate --n nan --k 2 {EDGES}", "'nan'", "like 1000"),
        (f"estimate --n 1e999999999 --k 2 {EDGES}", "below 1e30", "like 1000"),
        (f"estimate --n 1e12 --k 1e11 {EDGES}", "too large", "at most 10000"),
        (f"estimate --n 3 --k 4 {EDGES}", "k=4", "at most 3"),
        (f"estimate --n 100 {EDGES}", "--k is missing", "--sizes"),
        (f"estimate --sizes 5,0 {EDGES}", "Block 1 is empty", "at least one node"),
        ("estimate --sizes 0,0 --a 1 --b 1 --scale log", "Block 0 is empty", "at least one node"),
        (f"estimate {GOOD} --sizes 50,50", "--n conflicts with --sizes", "or --sizes"),
        (f"estimate {GOOD} --a 3", "--p conflicts with --a", "Give --p and --q"),
        (f"estimate {GOOD} --scale log", "--p conflicts with --scale", "Give --p and --q"),
        (f"estimate {BLOCKS}", "probabilities are missing", "--probs"),
        (f"estimate {BLOCKS} --p 0.3", "--q is missing", "Give --p and --q"),
        (f"estimate {BLOCKS} --a 9 --b 1", "--scale is missing", "--scale sparse for p = a/n"),
        (f"estimate {BLOCKS} --a 30 --b 1 --scale log", "1.38, above 1", "below 21.71"),
        (f"estimate {BLOCKS} --p 1.01 --q 0", "p=1.01", "from 0 to 1"),
        (f"estimate {BLOCKS} --p -1e-3 --q 0", "p=-0.001", "from 0 to 1"),
        (f"estimate {BLOCKS} --p nan --q 0", "p=nan", "from 0 to 1"),
        (f"estimate {BLOCKS} --p half --q 0", "'half'", "like 0.05"),
        (f"estimate {BLOCKS} --probs '.3,.1;.2,.3'", "not symmetric", "make them equal"),
        (f"estimate {BLOCKS} --probs '.3,.1;.1'", "not a matrix", "2 × 2"),
        ("estimate --n 1e9 --k 2 --p .5 --q .1", "needs about", "Use fewer nodes"),
        (f"sample {GOOD} --out graph.xlsx", "graph.xlsx", ".npz"),
        (f"sample {GOOD} --out absent/graph.npz", "absent/graph.npz", "folder that exists"),
        (f"theory {GOOD} --rate 1e-3", "--p conflicts with --rate", "Drop"),
        (f"theory {BLOCKS} --b 1 --rate 1e-3", "--rate needs", "--scale sparse"),
        (f"theory {GOOD} --by j_min", "--by", "Add --rate"),
        ("bench --trials 2 --seconds 1", "not allowed with", "gpusbm bench --help"),
    ],
)
def test_bad_input_is_one_line(capsys, monkeypatch, tmp_path, command, cause, fix):
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])
    assert cause in error
    assert fix in error


@pytest.mark.parametrize("allocate", [bytearray, lambda size: np.empty(size, np.int8)])
def test_an_allocator_that_fails_gets_a_fix_too(capsys, monkeypatch, allocate):
    monkeypatch.setattr("gpusbm.cli.commands.sample.sample", lambda *_, **__: allocate(2**62))
    assert main(f"sample {GOOD}".split()) == 2
    assert capsys.readouterr().err.endswith("use fewer nodes or edges.\n")
