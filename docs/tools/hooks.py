"""Brings the pages outside docs/ into the site, so that links which work in a checkout work there too."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
OUTSIDE = ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "examples").glob("*.*"))


def on_files(files, config):
    for path in OUTSIDE:
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    """The site has docs/ and the root in one folder."""
    return re.sub(r"(?<=\]\()(docs/|\.\./(?=(\.\./)*(examples/|README|CHANGELOG)))", "", markdown)
