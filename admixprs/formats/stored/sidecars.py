"""The JSON file beside each main output, as later commands read it."""

import json
from pathlib import Path
from typing import Any

from admixprs.errors import InputError


def sidecar_path(path: str | Path) -> Path:
    """Workflow managers link to a file and leave its sidecar behind, so a link is followed if need be."""
    beside = Path(f"{path}.json")
    return beside if beside.exists() else Path(f"{Path(path).resolve()}.json")


def sidecar_of(path: str | Path) -> dict[str, Any]:
    """Empty for a file from elsewhere. A damaged one is refused, or the checks that rest on it would lapse unseen."""
    try:
        facts = json.loads(sidecar_path(path).read_bytes())
    except OSError:
        return {}
    except ValueError:
        raise InputError(f"{path}.json is truncated or damaged. Run the command that wrote it again.") from None
    return facts if isinstance(facts, dict) else {}
