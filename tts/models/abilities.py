"""What a model may declare beyond the `Model` protocol, and what holds for one that does not."""

from tts.models.segments import Cost, Directed, HasRelatives, Model
from tts.text.alphabet import LATIN, Scripts

CLONING, DESIGN = "cloning", "design"  # what a relative may be wanted for, beside a language


def languages_of(model: Model) -> tuple[str, ...]:
    return getattr(model, "languages", (model.language,))


def scripts_of(model: Model) -> Scripts:
    return getattr(model, "scripts", LATIN)


def cost_of(model: Model) -> Cost:
    return getattr(model, "cost", Cost())


def instruction_tokens(model: Model, instructions: str) -> tuple[int, ...]:
    """Empty if the model cannot follow them."""
    return model.tokenize_instructions(instructions) if instructions and isinstance(model, Directed) else ()


def relative_of(model: Model, need: str) -> str | None:
    return model.relative(need) if isinstance(model, HasRelatives) else None
