import re

from hebbcore.spec.registers import REGISTERS


def test_the_register_table_is_the_register_map(root):
    rows = [f"| {r.address} | `{name}` | {r.bits} | {r.access.value} | {r.meaning} |" for name, r in REGISTERS.items()]
    assert "|---|\n" + "\n".join(rows) + "\n\n" in (root / "docs/protocol.md").read_text()


def test_the_python_examples_run(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in ("README.md", "docs/python.md", "docs/training.md"):
        blocks = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL)
        assert blocks
        exec("".join(blocks), {})


def test_links_lead_somewhere(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
