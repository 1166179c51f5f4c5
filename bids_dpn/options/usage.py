"""The options as --help, the options page and the Boutiques descriptor present them."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from bids_dpn import __version__
from bids_dpn.errors import AppError
from bids_dpn.options.config import GROUPS, Config
from bids_dpn.options.groups import flag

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


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def describe(name: str, field: FieldInfo) -> tuple[str, str]:
    """Return an option's usage and its help, for --help and the options page."""
    value = "" if field.annotation is bool else " PATH" if "Path" in str(field.annotation) else " VALUE"
    usage = ", ".join([*SHORT.get(name, [])[:1], flag(name)]) + value + " ..." * is_list(field)
    text = str(field.description)
    if choices := _choices(field.annotation):
        text += f" Choices: {', '.join(choices)}."
    if field.annotation is not bool and field.default not in (None, []):
        text += f" Default: {' '.join(field.default) if is_list(field) else field.default}."
    return usage, text


def options_page() -> str:
    """Return docs/options.md."""
    lines = ["# Options", "", "    bids_dpn BIDS_DIR OUTPUT_DIR participant|group [options]", ""]
    lines += [
        "Lists are separated by spaces, and every flag also takes its underscore spelling. "
        "Flags beat `--config-file`, a TOML",
        "file of the same names, which beats `--preset`. `python -m bids_dpn.options` prints this page.",
    ]
    for group in GROUPS:
        rows = ["| `{}` | {} |".format(*describe(name, field)) for name, field in group.model_fields.items()]
        lines += ["", f"## {group.__name__}", "", str(group.__doc__), "", "| Option | Meaning |", "|---|---|", *rows]
    lines += [
        "",
        "## Exit codes",
        "",
        "| Code | Meaning |",
        "|---|---|",
        "| 0 | Done. An exclusion for quality is no error. |",
    ]
    return "\n".join(lines + [f"| {code} | {meaning} |" for code, meaning in _exit_codes().items()])


def _exit_codes() -> dict[int, str]:
    return {kind.exit_code: str(kind.__doc__) for kind in AppError.__subclasses__()} | {130: "Interrupted."}


def _input(name: str, field: FieldInfo, schema: dict[str, Any]) -> dict[str, Any]:
    """Describe one option from its JSON schema."""
    schema = schema.get("items") or schema.get("anyOf", [schema])[0]
    kind = {"boolean": "Flag", "integer": "Number", "number": "Number"}.get(
        schema["type"], "File" if schema.get("format") == "path" and name != "work_dir" else "String"
    )
    optional = {
        "list": is_list(field),
        "integer": schema["type"] == "integer",
        "value-choices": _choices(field.annotation),
    }
    return {
        "id": STANDARD_IDS.get(name, name),
        "name": name.replace("_", " "),
        "description": describe(name, field)[1],
        "type": kind,
        "optional": True,
        "command-line-flag": flag(name),
        "value-key": f"[{name.upper()}]",
        **{key: value for key, value in optional.items() if value},
    }


def descriptor() -> dict[str, Any]:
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
        *(_input(name, field, schemas[name]) for group in GROUPS for name, field in group.model_fields.items()),
    ]
    return {
        "name": "bids_dpn",
        "description": "Tell two groups apart from fMRIPrep output, and say where in the brain and when in the film.",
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
