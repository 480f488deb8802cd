"""Parse whatever names a model: text, a path, a factory or a module."""

import ast
import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from wlkit.errors import InputError, suggest_name
from wlkit.graphs.domain import Domain, DomainLike

type Model = str | os.PathLike[str] | Callable[..., Any]
type Models = Model | Iterable[Model] | Mapping[str, Model] | None
type Example = Any  # a PyG `Data` or `Batch`, the path of an .npz file of one, or None
ModelKind = Literal["builtin", "kernel", "saved", "import", "factory", "module"]

DEFAULT_MODELS = ("gin", "gcn", "gcn-mean", "sage-max", "gat")
GEOMETRIC_MODELS = ("schnet", "dimenet", "egnn")  # the default for graphs with coordinates
KERNELS = {"wl-kernel": "subtree", "wl-oa": "assignment"}
_NAME_PATTERN = re.compile(r"([^=:(/\\]+)=(.+)", re.S)
_ENCODING_PATTERN = re.compile(r"(.+?)\+([a-z]+(?::\d+)?(?:\+[a-z]+(?::\d+)?)*)")
_CALL_PATTERN = re.compile(r"(.+:[\w.]+)(\(.*\))", re.S)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model's name, kind and source, before it is built."""

    name: str  # its key in results
    kind: ModelKind
    source: Any  # a name, an absolute path (a worker may run elsewhere), or the object
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for its factory
    example: Example = None  # declares its call
    encoding: str | None = None  # appended to the node labels, as in gin+rwse:8
    domain: Domain = field(default_factory=Domain)  # as the user declared it

    @classmethod
    def parse(cls, model: Any, name: str | None = None, example: Example = None) -> "ModelSpec":
        """Parse `model`. Text may be `NAME=file.py:factory(key=value)`, or a part of that."""
        if isinstance(model, ModelSpec):
            return model
        if isinstance(model, os.PathLike) or (isinstance(model, str) and _is_saved_model(model)):
            return cls(name or os.fspath(model), "saved", Path(model).resolve())
        if isinstance(model, str):
            return cls._parse_text(model, name, example)
        if not callable(model):
            raise InputError(
                f"a model is a name, a module or a factory; got {type(model).__name__}"
            )
        is_module = hasattr(model, "state_dict") and not inspect.isclass(model)
        name = name or getattr(model, "__name__", type(model).__name__)
        return cls(str(name), "module" if is_module else "factory", model, {}, example)

    @classmethod
    def _parse_text(cls, text: str, name: str | None, example: Example) -> "ModelSpec":
        if name_match := _NAME_PATTERN.fullmatch(text):
            return cls.parse(name_match[2].strip(), name or name_match[1].strip(), example)
        name = name or text
        if encoding_match := _ENCODING_PATTERN.fullmatch(text):
            return replace(cls.parse(encoding_match[1], name, example), encoding=encoding_match[2])
        if ":" not in text:
            if text.startswith("wl") and text not in KERNELS:
                raise InputError(f"unknown model {text!r}. {suggest_name(text, KERNELS)}")
            return cls(name, "kernel" if text in KERNELS else "builtin", text)
        call_match = _CALL_PATTERN.fullmatch(text)
        import_path = call_match[1] if call_match else text
        source = os.path.abspath(import_path) if ".py:" in import_path else import_path
        return cls(
            name,
            "import",
            source,
            _parse_keyword_arguments(call_match[2]) if call_match else {},
            example,
        )

    @property
    def is_user_defined(self) -> bool:
        """Whether building the model runs a user's code."""
        return self.kind in ("import", "factory", "module")

    @property
    def cli_argument(self) -> str | None:
        """The model's name on a command line; None for a module or a local function."""
        if self.kind == "module":
            return None
        if self.kind == "factory":
            return _find_import_path(self.source)
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.arguments.items())
        text = f"{self.source}({arguments})" if arguments else str(self.source)
        return f"{text}+{self.encoding}" if self.encoding else text


def parse_models(
    models: Models, example: Example = None, domain: DomainLike = None
) -> list[ModelSpec]:
    """Parse comma-separated text, one model, a list, or a dictionary keyed by display name."""
    if isinstance(models, Mapping):
        specs = [ModelSpec.parse(model, name, example) for name, model in models.items()]
    else:
        by_name: dict[str, ModelSpec] = {}
        for model in _split_models(models):
            spec = ModelSpec.parse(model, example=example)
            while spec.name in by_name and model != spec.name:
                spec = ModelSpec.parse(model, f"{spec.name} ({len(by_name) + 1})", example)
            by_name[spec.name] = spec
        specs = list(by_name.values())
    validate_example_use(specs, example)
    if domain is None:
        return specs
    if not specs:
        raise InputError("domain declares the graphs that a model is for, and none was given")
    declared = Domain.parse(domain)
    return [replace(spec, domain=declared) for spec in specs]


def validate_example_use(specs: Iterable[ModelSpec], example: Example) -> None:
    """Raise `InputError` if an `example` is given and no model is user-defined."""
    if example is not None and not any(spec.is_user_defined for spec in specs):
        raise InputError("example declares how your own model is called, and none was given")


def parse_model(model: Model, example: Example = None, domain: DomainLike = None) -> ModelSpec:
    """Parse `model`, which must name exactly one model."""
    specs = parse_models([model], example, domain)
    if len(specs) != 1:
        raise InputError("name one model")
    return specs[0]


def _split_models(models: Models) -> list[Any]:
    """List the models in `models`, without those named "none"."""
    entries: list[Any] = [] if models is None else [models]
    if isinstance(models, str):
        # A comma inside a factory's arguments is no separator.
        entries = re.findall(r"(?:\((?:[^()]|\([^()]*\))*\)|[^,])+", models)
        entries = [text.strip() for text in entries if text.strip()]
    elif isinstance(models, Iterable) and not callable(models):
        entries = list(models)
    return [model for model in entries if not (isinstance(model, str) and model.lower() == "none")]


def _parse_keyword_arguments(text: str) -> dict[str, Any]:
    """Parse `(key=value, ...)`. Values are literals or bare words, so that no code is run."""
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not all(k.arg for k in call.keywords):
            raise ValueError
        return {
            str(k.arg): k.value.id if isinstance(k.value, ast.Name) else ast.literal_eval(k.value)
            for k in call.keywords
        }
    except (SyntaxError, ValueError):
        raise InputError(
            f"a factory's arguments are literals by name, as in (hidden=64, aggr=max); got {text}"
        ) from None


def _is_saved_model(text: str) -> bool:
    """Return whether `text` is the path of a fold's weights or of a `wlkit train` directory."""
    path = Path(text)
    if _NAME_PATTERN.fullmatch(text) and not os.path.exists(text):
        return False
    in_run = len(path.parts) > 1 and ".py:" not in text
    return (
        text.endswith(".safetensors")
        or os.path.exists(path / "run.json")
        or (in_run and os.path.exists(path.parent / "run.json"))
    )


def _find_import_path(factory: Any) -> str | None:
    """Return `file.py:name` for a top-level function or class, and otherwise None."""
    if not getattr(factory, "__qualname__", "").isidentifier():
        return None
    if inspect.isfunction(factory):
        file = factory.__code__.co_filename
    else:
        file = getattr(inspect.getmodule(factory), "__file__", None) or ""
    return f"{file}:{factory.__qualname__}" if os.path.isfile(file) else None
