"""Tests of reading and writing the file that lists a tuning's parameters."""

import io

import pytest

from registry.errors import InvalidError, TooLargeError
from registry.formats import parameters
from registry.formats.parameters import Parameter

CLEAN = "Skill Level, int, 6, 0, 20, 2, 0.02\nCpuct, float, 1.5, 0.5, 4.0, 0.25, 0.002\n"
EXPECTED = [
    Parameter("Skill Level", True, 6, 0, 20, 2, 0.02),
    Parameter("Cpuct", False, 1.5, 0.5, 4, 0.25, 0.002),
]


def read(content):
    return parameters.parse(parameters.text_of(io.BytesIO(content), "spsa.txt"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace(", ", ";").replace(".", ",").encode(),
        CLEAN.replace(", ", "\t").encode(),
        CLEAN.replace(", ", ",\t").encode(),
        CLEAN.replace("\n", ",,\n,,,,\n").encode(),
        f"# search\n\nName,Type,Value,Min,Max,C_end,R_end\n{CLEAN.strip()}  # new".encode(),
        b'"Skill Level","INT","6.0","0.0","20.0","2","2e-2"\nCpuct, float, 1.5, .5, 4, .25, .002',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert read(content) == EXPECTED


def test_values_are_written_in_the_form_that_was_read():
    assert parameters.write(read(CLEAN.encode()), [6, 1.5]) == CLEAN.splitlines()
    assert parameters.write(read(b"Margin,100,0,200,10,0.0020"), [112.6]) == [
        "Margin,113,0,200,10,0.002"
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("X, int, 1, 0, 2, 1", "6 columns, not 5 or 7"),
        ("X, bool, 1, 0, 2, 1, 0.1", "int or float, not 'bool'"),
        ("X, int, nan, 0, 2, 1, 0.1", "the value must be a number"),
        ("X, int, 3, 0, 2, 1, 0.1", "not from 0 to 2"),
        ("X, int, 1, 2, 0, 1, 0.1", "not below its max"),
        ("X, int, 1, 0, 2, 0, 0.1", "must be above 0"),
        ("X,1,0.5,2,1,0.1", "Give it the type float"),
        ("X;int;1;0;2,000;1;0,1", "read in two ways"),
        ("X;int;1.200;-100;3.000", "read in two ways"),
        ("cpuct, float, 1, 0, 2, 1, 0.1", "listed twice"),
    ],
)
def test_a_bad_line_is_named(line, message):
    with pytest.raises(InvalidError, match=f"line 3: .*{message}"):
        read((CLEAN + line).encode())


def test_headings_in_another_order_are_refused():
    with pytest.raises(InvalidError, match="line 1: these are not the expected columns"):
        read(f"name,type,min,max,value,c_end,r_end\n{CLEAN}".encode())


@pytest.mark.parametrize(
    "content",
    [
        b"Skill Level, int, 6, 0, 20\nLmr*\nCpuct, float, 1.5, 0.5, 4\n",
        b"Name;Type;Value;Min;Max\r\nSkill Level;int;6;0;20\r\nLmr*;;;;\r\nCpuct;float;1,5;0,5;4",
        b"Skill Level\tint\t6\t0\t20\n  Lmr*  # all of them\nCpuct\tfloat\t1.5\t0.5\t4\t\t",
        b'name\nSkill Level,int,6,0,20,,\n"Lmr*",,,,,,\nCpuct,float,1.5,0.5,4,,',
    ],
)
def test_step_sizes_or_all_but_the_name_may_be_left_out(content):
    short = [Parameter("Skill Level", True, 6, 0, 20), Parameter("Cpuct", False, 1.5, 0.5, 4)]
    assert read(content) == [short[0], "Lmr*", short[1]]


def test_a_line_without_step_sizes_is_written_without_them():
    lines = ["Margin,100,0,200", "Cpuct, float, 1.5, 0.5, 4.0"]
    assert parameters.write(read("\n".join(lines).encode()), [100, 1.5]) == lines


def test_a_first_name_that_holds_the_word_name_is_no_heading():
    assert read(b"TournamentBonus\nTempo") == ["TournamentBonus", "Tempo"]


def test_more_parameters_than_the_limit_are_refused():
    with pytest.raises(TooLargeError, match="limit of 2,000 parameters"):
        read("\n".join(f"p{n},1,0,2" for n in range(50_000)).encode())
