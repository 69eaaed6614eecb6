"""The JSON file beside each main output, as later commands read it."""

import json
from pathlib import Path
from typing import Any

from admixprs.errors import InputError


def sidecar_of(path: str | Path) -> dict[str, Any]:
    """Empty for a file from elsewhere. A damaged one is refused, or the checks that rest on it would lapse unseen."""
    try:
        facts = json.loads(Path(f"{path}.json").read_bytes())
    except OSError:
        return {}
    except ValueError:
        raise InputError(f"{path}.json is truncated or damaged. Run the command that wrote it again.") from None
    return facts if isinstance(facts, dict) else {}


def training_people_files(*paths: str | None) -> list[Path]:
    """The lists of people who trained these models, or the models behind these scores or adjustments."""
    lists = [
        (Path(path).parent / name).absolute()
        for path in filter(None, paths)
        for name in sidecar_of(path).get("training_people_files", [])
    ]
    return list(filter(Path.is_file, dict.fromkeys(lists)))
