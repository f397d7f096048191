import re
import shutil
from pathlib import Path

import pytest

from cyclometry.cli import app
from cyclometry.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_python_examples_run(small_plate, tmp_path, monkeypatch, capsys):
    shutil.copytree(small_plate, tmp_path / "plate")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", text("python.md"), re.DOTALL):
        exec(example, {})
    assert "B02" in capsys.readouterr().out


def test_every_setting_and_command_is_described():
    page = text("settings.md")
    assert [name for name in Settings.model_fields if f"| `{name}` |" not in page] == []
    assert [name for name in app if not name.startswith("-") and f"`cyclometry {name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        if not path.exists():
            broken.append(target)
        elif anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            if anchor not in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]:
                broken.append(f"{target}#{anchor}")
    assert broken == []
