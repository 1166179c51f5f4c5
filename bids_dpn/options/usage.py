"""The options as --help, the options page and the Boutiques descriptor present them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from bids_dpn.errors import AppError
from bids_dpn.options.config import Config
from bids_dpn.options.groups import GROUPS, flag
from bids_dpn.version import __version__

ModelChoices = Mapping[str, Sequence[str]]  # what --model and --baselines take, which only the models know

PAGE_HEAD = """# Options

    bids_dpn BIDS_DIR OUTPUT_DIR participant|group [options]

Lists are separated by spaces, and every flag also takes its underscore spelling. Flags beat `--config-file`, a TOML
file of the same names, which beats `--preset`. [Methods](methods.md#models) describes the models, and `bids_dpn --help`
lists their names. `python -m bids_dpn.options` prints this page."""
LEVELS = ("participant", "group")
SHORT = {"work_dir": ["-w"], "verbose": ["-v"], "nprocs": ["--n-cpus", "--n_cpus"]}
STANDARD_IDS = {
    "participant_label": "SubjectLabel",
    "session_id": "SessionLabel",
    "task_id": "TaskLabel",
    "run_id": "RunIndex",
    "random_seed": "RandomSeed",
}


def is_list(field: FieldInfo) -> bool:
    """Tell whether an option takes several values."""
    return get_origin(field.annotation) is list


def _literals(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _literals(part)]


def _choices(name: str, models: ModelChoices) -> list[str]:
    return list(models.get(name, _literals(Config.model_fields[name].annotation)))


def _usage(name: str, field: FieldInfo) -> str:
    usage = flag(name)
    if name in SHORT:
        usage = f"{SHORT[name][0]}, {usage}"
    if field.annotation is bool:
        return usage
    usage += " PATH" if "Path" in str(field.annotation) else " VALUE"
    return f"{usage} ..." if is_list(field) else usage


def describe(name: str, models: ModelChoices) -> tuple[str, str]:
    """Return an option's usage and its help, for --help and the options page."""
    field = Config.model_fields[name]
    text = str(field.description)
    if choices := _choices(name, models):
        text += f" Choices: {', '.join(choices)}."
    if field.annotation is not bool and field.default not in (None, []):
        text += f" Default: {' '.join(field.default) if is_list(field) else field.default}."
    return _usage(name, field), text


def options_page() -> str:
    """Return docs/options.md."""
    lines = [PAGE_HEAD]
    for group in GROUPS:
        lines += ["", f"## {group.__name__}", "", str(group.__doc__), "", "| Option | Meaning |", "|---|---|"]
        for name in group.model_fields:
            usage, text = describe(name, {})
            lines.append(f"| `{usage}` | {text} |")
    lines += ["", "## Exit codes", "", "| Code | Meaning |", "|---|---|"]
    lines.append("| 0 | Done. An exclusion for quality is no error. |")
    lines += [f"| {code} | {meaning} |" for code, meaning in _exit_codes().items()]
    return "\n".join(lines)


def _exit_codes() -> dict[int, str]:
    return {kind.exit_code: str(kind.__doc__) for kind in AppError.__subclasses__()} | {130: "Interrupted."}


def _boutiques_type(name: str, schema: dict[str, Any]) -> str:
    if schema["type"] == "boolean":
        return "Flag"
    if schema["type"] in ("integer", "number"):
        return "Number"
    if schema.get("format") == "path" and name != "work_dir":  # a File must exist beforehand
        return "File"
    return "String"


def _input(name: str, schema: dict[str, Any], models: ModelChoices) -> dict[str, Any]:
    """Describe one option from its JSON schema."""
    schema = schema.get("items") or schema.get("anyOf", [schema])[0]
    entry: dict[str, Any] = {
        "id": STANDARD_IDS.get(name, name),
        "name": name.replace("_", " "),
        "description": describe(name, models)[1],
        "type": _boutiques_type(name, schema),
        "optional": True,
        "command-line-flag": flag(name),
        "value-key": f"[{name.upper()}]",
    }
    if is_list(Config.model_fields[name]):
        entry["list"] = True
    if schema["type"] == "integer":
        entry["integer"] = True
    if choices := _choices(name, models):
        entry["value-choices"] = choices
    return entry


def descriptor(models: ModelChoices) -> dict[str, Any]:
    """Return the Boutiques descriptor. It sets no default values, which would beat a preset."""
    schemas = Config.model_json_schema()["properties"]
    inputs: list[dict[str, Any]] = [
        {"id": "InputDataset", "name": "input dataset", "type": "File", "value-key": "[BIDS_DIR]"},
        {"id": "OutputLocation", "name": "output folder", "type": "String", "value-key": "[OUTPUT_DIR]"},
        {
            "id": "AnalysisLevel",
            "name": "analysis level",
            "type": "String",
            "value-key": "[LEVEL]",
            "value-choices": LEVELS,
        },
        *(_input(name, schemas[name], models) for group in GROUPS for name in group.model_fields),
    ]
    return {
        "name": "bids_dpn",
        "description": "Predict a group or a number from fMRIPrep output, and say where and when the brain differs.",
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["bids_dpn", *(item["value-key"] for item in inputs)]),
        "inputs": inputs,
        "output-files": [
            {"id": "derivatives", "name": "BIDS derivatives and reports", "path-template": "[OUTPUT_DIR]"}
        ],
        "error-codes": [{"code": code, "description": meaning} for code, meaning in _exit_codes().items()],
        "custom": {"BIDSAppSpecVersion": "0.1.0"},
    }
