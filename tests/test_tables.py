"""`sweep --shapes` reads tables as they are really saved."""

import pytest
from support import rkre_error, rkre_json
from vendor import build_stand_in

SHAPES = ["int8-normal-32x64x96", "int8-normal-4x32x16"]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return "--runtime", build_stand_in(tmp_path_factory.mktemp("runtime")), "--dtype", "int8"


@pytest.mark.parametrize(
    "text",
    [
        "layer\tm\tk\tn\tnote\nblock 1\t32\t64\t96\t\n\t4\t32\t16\tno name\n",
        'layer,m,k,n,note\n"attn, q",32,64,96,\n,4,32,16,"a ""b"", c; d"\n',
        'note,m,k,n\r\n"two\r\nlines, 1,2,3",32,64,96\r\n,,,\r\nx #2,4,32,16\r\n',
        "sep=;\nM and K for our model;;;\n\n;M;K;N;dtype\n0;32,0;64,00;96;\n1;4;32;16;INT8\n",
        "Shapes\n| layer | m | k | n |\n|---|--:|:-:|---|\n| a b | 32 | 64 | 96 |\n||4|32|16|",
        "layer,m,k,n\nq,32,64,96\nv,4,32,16\nTotal,36,96,112\n",
        "layer     m   k   n\nblock 1  32  64  96\nblock 2   4  32  16\n",
        "m k n\n32 64  96 # first\nm k n\n4\t32\t16\n",
    ],
)
def test_each_cell_stays_in_its_column(runtime, tmp_path, text):
    for encoding in ("utf-8", "utf-16"):
        (tmp_path / "shapes").write_bytes(text.encode(encoding))
        options = ("-j1", "--shapes", tmp_path / "shapes", "-o", tmp_path / encoding)
        assert [line["name"] for line in rkre_json("sweep", *runtime, *options)[:-1]] == SHAPES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("layer    m   k   n   note\nblock 1  32  64  96\n", "-:2: 4 values under 5 columns"),
        ('m,k,n,note\n4,32,16,"open\n8,32,16,\n', "-:2: a quote is never closed"),
        ("m;k;n\n4;4.000;16\n", "-:2: k: '4.000' is not an integer"),
        ("m,k,n\n4,1,024,16\n", "-:2: 4 values under 3 columns"),
        ("PK\3\4\0\0\0\0", "save a spreadsheet as CSV"),
    ],
)
def test_what_is_ambiguous_is_refused(runtime, tmp_path, text, message):
    assert message in rkre_error("sweep", *runtime, "--shapes", "-", "-o", tmp_path, input=text)


def test_a_commands_table_may_have_a_title_and_words_with_spaces(tmp_path):
    text = "Our runs\nrows\tmodel\n4\tsmall net\n8\tlarge net\n"
    command = ("sh", "-c", f"echo {{rows}} {{model}} >> {tmp_path}/seen")
    rkre_json("sweep", "-j1", "--shapes", "-", "-o", tmp_path / "out", "--", *command, input=text)
    assert (tmp_path / "seen").read_text() == "4 small net\n8 large net\n"
