"""MkDocs hooks. The pages are written to be read as files, and these fit them to a site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLIC_MODULES = (
    "chinese_ten_env",
    "chinese_ten_env.arrays",
    "chinese_ten_env.openspiel",
    "chinese_ten_env.pgx",
    "chinese_ten_env.records",
    "chinese_ten_agents",
    "chinese_ten_agents.models",
    "chinese_ten_agents.sb3",
)


def on_config(config: Any) -> None:
    config.nav.append({"API reference": [f"api/{name}.md" for name in PUBLIC_MODULES]})


def on_files(files: Files, config: Any) -> None:
    outside = {"index.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
    for pattern in ("examples/*.py", "configs/*.toml"):
        outside |= {path.relative_to(ROOT).as_posix(): path for path in ROOT.glob(pattern)}
    for name, path in outside.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    for name in PUBLIC_MODULES:
        # The source is read from its folder, which is not called as the installed package is.
        page = f"# {name}\n\n::: {name.replace('chinese_ten_agents', 'agents')}\n"
        files.append(File.generated(config, f"api/{name}.md", content=page))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """On the site, docs/ and the repository's root are one folder."""
    return re.sub(r"\]\((?:docs|\.\.)/", "](", markdown).replace("](README.md", "](index.md")
