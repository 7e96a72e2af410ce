"""Saving changes what was drawn, and leaves the rest of the file as it was."""

import tomllib
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoline import InputError, OutputError
from isoline.config import parse_config
from isoline.setup.document import Document
from isoline.setup.shapes import Shape

TRIANGLE = ((10.0, 10.0), (90.0, 10.0), (50.5, 80.0))
FILE = """\
# The yard's camera
remember = "5:00"   # cars park
Sensitivity = 1.5 # dusk
ignore = [
    "0,0 320,0 320,20", # the clock
    "mask.png", # the tree
]

# Counted for the council
[line]
# by the door
gate = [[100, 0], [100, 240]]  # north
path = "5,5 60,60"

# Parking
[zone]
bay = [
    [0, 0], # post
    [50, 0],
    [50, 50],
]
"""


def edited(path, change, **options):
    document = Document(path)
    document.apply(change({shape.name or shape.kind: shape for shape in document.shapes()}), options)
    document.save([])
    return path.read_bytes().decode()


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "a.toml").write_text(FILE)
    return path


def test_only_what_changed_is_rewritten(file):
    def change(old):
        return [
            (old["gate"], replace(old["gate"], name="front gate", points=((101, 0), (100, 240)))),
            (old["path"], None),
            (old["bay"], replace(old["bay"], points=((0, 0), (55, 0), (50, 50), (0, 50)))),
            (old["ignore"], replace(old["ignore"], points=TRIANGLE)),
            (None, Shape("line", ((1, 2), (30, 4)), "new")),
        ]

    assert edited(file, change, sensitivity=2.0, smallest=30) == (
        FILE.replace("1.5 #", "2 #")
        .replace("0,0 320,0 320,20", "10,10 90,10 50.5,80")
        .replace("tree\n]\n", "tree\n]\nsmallest = 30\n")
        .replace("gate = [[100, 0]", '"front gate" = [[101, 0]')
        .replace('path = "5,5 60,60"', "new = [[1, 2], [30, 4]]")
        .replace("[50, 0]", "[55, 0]")
        .replace("[50, 50],\n", "[50, 50],\n    [0, 50],\n")
    )


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")], ids=["plain", "from Notepad"])
def test_saving_no_change_changes_no_byte(file, text):
    file.write_bytes(text.encode())
    assert edited(file, lambda old: [(shape, shape) for shape in old.values()]) == text


def test_a_new_option_does_not_part_a_heading_from_its_comment(file):
    file.write_text("# Mine\n\n# Counted\n[line]\na = [[1, 2], [30, 4]]")
    assert (
        edited(file, lambda _: [], smallest=9) == "# Mine\nsmallest = 9\n\n# Counted\n[line]\na = [[1, 2], [30, 4]]\n"
    )


def test_deleting_a_shape_takes_only_its_own_comments(file):
    text = edited(file, lambda old: [(old[name], None) for name in ("ignore", "gate", "path")])
    assert tomllib.loads(text)["ignore"] == ["mask.png"] and "north" not in text
    assert all(words in text for words in ("# the tree", "# Counted for the council", "# Parking\n[zone]"))


def test_two_lines_can_swap_names(file):
    edited(file, lambda old: [(old[a], replace(old[a], name=b)) for a, b in (("gate", "path"), ("path", "gate"))])
    assert tomllib.loads(file.read_text())["line"] == {"path": [[100, 0], [100, 240]], "gate": "5,5 60,60"}


def test_a_link_and_the_files_permissions_stay_and_no_other_file_is_left(file, tmp_path):
    file.chmod(0o600)
    (link := tmp_path / "link.toml").symlink_to(file)
    edited(link, lambda _: [], smallest=9)
    assert link.is_symlink() and "smallest" in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert {*tmp_path.iterdir()} == {file, link}


def test_a_name_that_was_taken_meanwhile_is_not_replaced(file):
    with pytest.raises(OutputError, match="has gained a line named 'gate'"):
        edited(file, lambda _: [(None, Shape("line", ((1, 2), (30, 4)), "gate"))])


def test_a_file_that_track_would_refuse_is_not_opened(file):
    file.write_text("sensitivty = 1")
    with pytest.raises(InputError, match="did you mean 'sensitivity'"):
        Document(file)


LINES = [
    "",
    'line = "a=1,2 30,4"',
    'line = ["1,2 30,4", "5,6 70,8", "b = 9,9 90,90"]',
    'LINE = {a = [[1, 2], [30, 4]], b = "5,6 70,8"}',
    'line.a = [1, 2, 30, 4]\nline.b = "5,6 70,8"',
    "line.a = [1, 2, 30, 4]",
    '[line]\na = [[1, 2], [30, 4]]\n"b c" = "5,6 70,8"',
]
REGIONS = [
    "",
    'watch = "0,0 9,0 9,9"',
    "watch = [[0, 0], [9, 0], [9, 9]]",
    'watch = [[[0, 0], [9, 0], [9, 9]], "mask.png", "0,0 9,0 9,9"]',
    "watch = []\nscale = '0,0 100,0 = 5 metres'",
]
NAMES = st.text(st.characters(exclude_categories=("C", "Z")), min_size=1, max_size=4)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    st.sampled_from(REGIONS), st.sampled_from(LINES), st.lists(NAMES, min_size=5, max_size=5, unique=True), st.data()
)
def test_any_edit_of_any_form_reads_back(tmp_path_factory, regions, lines, names, data):
    path = tmp_path_factory.getbasetemp() / "forms.toml"
    path.write_text(f"fps = 5 # kept\n{regions}\n{lines}\n")
    document, edits = Document(path), []
    for old in document.shapes():
        moved = replace(old, points=tuple((x + 1.5, y) for x, y in old.points))
        renamed = replace(moved, name=f"{names.pop()}!") if old.name else moved
        edits.append((old, data.draw(st.sampled_from([old, None, moved, renamed]))))
    new = Shape("line", TRIANGLE[:2], f"{names.pop()}?"), Shape("zone", TRIANGLE, "z=1"), Shape("watch", TRIANGLE)
    edits += [(None, shape) for shape in new if data.draw(st.booleans())]
    document.apply(edits, {"smallest": 7})
    document.save([])
    assert sorted(s.text for s in Document(path).shapes()) == sorted(new.text for _, new in edits if new)
    text = path.read_text()
    assert "fps = 5 # kept" in text and parse_config(text, path.parent)["smallest"] == 7
    assert ("mask.png" in text) == ("mask.png" in regions)
