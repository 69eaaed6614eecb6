"""The JSON file beside each main output, as later commands read it."""

import json
from pathlib import Path
from typing import Any

from admixprs.errors import InputError
from admixprs.runtime.journal import journal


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
    lists = []
    for path in filter(None, paths):
        # Workflow managers link to a file and leave its companions behind.
        holder = path if Path(f"{path}.json").exists() else Path(path).resolve()
        folder = Path(f"{holder}.json").resolve().parent
        named = [(folder / name).resolve() for name in sidecar_of(holder).get("training_people_files", [])]
        lists += (found := list(filter(Path.is_file, named)))
        if named and not found:
            journal.warn(f"{named[0]} is gone, so the people who trained {path} cannot be told from others.")
    return list(dict.fromkeys(lists))
